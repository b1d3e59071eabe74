import pytest

from fastreg.stats.orders import parse_order, spell


@pytest.mark.parametrize(
    ("text", "spelled"),
    [
        ("nnz", "nnz"),
        ("n*d", "ND"),
        ("n*d^2 + d^3", "ND² + D³"),
        ("O(D**2 * N + D**3 / 3)", "ND² + D³"),
        ("2 (n + d) k", "N·K + D·K"),
        ("(n + d)^2", "N² + D²"),
        ("max(n, d^2)", "N + D²"),
        ("n log n", "N log N"),
        ("n*log2(n)^2", "N log² N"),
        ("n * log(n*d)", "N log N + N log D"),
        ("n log log n", "N log log N"),
        ("nnz * sqrt(kappa) * log(1/eps)", "kappa^0.5·nnz log eps"),
        ("n^(3/2) * d / threads", "N^1.5·D·threads^-1"),
        ("1", "1"),
    ],
)
def test_claims_are_read_and_spelled_so_that_they_read_back(text, spelled):
    order = parse_order(text)
    assert spell(order) == spelled
    assert parse_order(spelled) == order


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected a variable"),
        ("n +", "expected a variable"),
        ("n - d", "found '-'"),
        ("2^n", "a number as the exponent"),
        ("(n", r"expected '\)'"),
        ("exp(n)", "not log, sqrt or max"),
        ("__import__('os').getcwd()", "not log, sqrt or max"),
        ("n.real", r"found '\.'"),
        ("n / (n + d)", "divides by a sum"),
        ("log(n / d)", "logarithm of a ratio"),
        ("n^(1/0)", "divides by zero"),
        ("n^1e999", "add up to more than"),
        ("a+b+c+d+e+f+g", "more than 6 variables"),
        ("(a+b+c)(d+e+f)(a+e)", "more than 12 terms"),
        ("(" * 200, "expected a variable"),
        ("n+" * 200, "longer than"),
    ],
)
def test_anything_else_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_order(text)
