# Answers the requests of r_glmnet.py, one line each, until its input closes.
suppressMessages(library(glmnet))
unlink(tempdir(), recursive = TRUE) # a worker is killed, so R would not remove it
glmnet.control(fdev = 0, devmax = 1) # or a path ends before its last penalty
input <- file("stdin", "rb")
next_vector <- function() {
  count <- readBin(input, "double")
  readBin(input, "double", count)
}

load_data <- function() {
  shape <- next_vector()
  y <<- next_vector()
  values <- next_vector()
  rows <- next_vector()
  starts <- next_vector()
  X <<- if (length(starts)) {
    Matrix::sparseMatrix(rows + 1, p = starts, x = values, dims = shape)
  } else {
    matrix(values, shape[1])
  }
  ""
}

configure <- function() {
  given <- next_vector()
  settings <<- list(
    quote(X), quote(y),
    lambda = next_vector(), alpha = given[1], intercept = given[3] == 1, standardize = FALSE,
    type.gaussian = if (given[4]) "covariance" else "naive"
  )
  limits <- list(thresh = given[2], maxit = 1e7)
  has_control <- "control" %in% names(formals(glmnet))
  settings <<- c(settings, if (has_control) list(control = limits) else limits)
  sizes <- next_vector()
  folds <<- rep(seq_along(sizes), sizes)
  ""
}

fit <- function() {
  if (length(folds)) {
    search <- do.call("cv.glmnet", c(settings, list(foldid = quote(folds))))
    path <<- search$glmnet.fit
    chosen <<- which.min(search$cvm)
  } else {
    path <<- do.call("glmnet", settings)
    chosen <<- length(settings$lambda)
  }
  ""
}

report <- function() {
  if (length(path$lambda) < length(settings$lambda)) stop("glmnet stopped before the last penalty")
  beta <- path$beta
  places <- beta@i + nrow(beta) * rep(seq_len(ncol(beta)) - 1, diff(beta@p))
  as_text <- function(values) paste(sprintf("%.17g", as.double(values)), collapse = " ")
  paste(sapply(list(chosen - 1, path$a0, places, beta@x), as_text), collapse = ";")
}

handlers <- list(load_data, configure, fit, report)
while (length(request <- readBin(input, "double"))) {
  reply <- tryCatch(
    paste("ok", suppressWarnings(handlers[[request]]())),
    error = function(error) paste("error", gsub("\n", " ", conditionMessage(error)))
  )
  cat(reply, "\n", sep = "")
  flush(stdout())
}
