"""No command drops an option: each one either takes effect or is refused."""

import json
from dataclasses import fields

import pytest
import typer

from fastreg.cli import studies
from fastreg.cli.main import app, main
from fastreg.measure.settings import flag_of, is_list, scalar_type
from fastreg.studies import NAMES, study_named

COMMANDS = typer.main.get_command(app).commands


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*args):
        with pytest.raises(SystemExit) as ended:
            main([str(arg) for arg in args])
        assert ended.value.code == 2
        return capsys.readouterr().err

    return run


@pytest.fixture
def configured(monkeypatch):
    """Parse a study's command line into its settings, and run nothing."""
    plans = []
    monkeypatch.setattr(studies, "_run", lambda plan, folder: plans.append(plan))

    def run(*args):
        COMMANDS[args[0]].main(list(args[1:]), standalone_mode=False)
        (settings,) = plans.pop().values()
        return settings

    return run


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_accumulates_or_refuses_a_second_value(name):
    command = COMMANDS[name]
    for option in command.params:
        if option.param_type_name != "option" or option.multiple:
            continue
        if option.is_flag and not option.secondary_opts:
            continue
        first, last = option.opts[0], option.opts[-1]
        args = [first, *option.secondary_opts] if option.is_flag else [first, "2", last, "3"]
        with pytest.raises(Exception, match=f"{first}.* was given 2 times, and takes one value"):
            command.make_context(name, args)


def test_a_repeated_option_exits_2(refusal):
    assert "--seed was given 2 times" in refusal("accuracy", "--seed", 1, "--seed=2")
    assert "--target was given 2 times" in refusal("fit", "a.csv", "--target=y", "--target=z")


@pytest.mark.parametrize("name", NAMES)
def test_every_list_of_numbers_accumulates_and_splits(name, configured):
    default = study_named(name).default
    for setting in fields(default):
        values, flag = getattr(default, setting.name), flag_of(setting)
        if is_list(setting) and scalar_type(setting) is not str and len(values) > 2:
            a, b, c = values[:3]
            settings = configured(name, flag, f"{c},{a}", flag, str(b))
            assert getattr(settings, setting.name) == (c, a, b)


@pytest.mark.parametrize("name", ["compare", "complexity"])
def test_a_solver_keeps_its_commas(name, configured):
    specs = "mine.py:fit[eta=[0.5,1.0]]", "a,b.py:fit"
    assert configured(name, "--solver", specs[0], "--solver", specs[1]).solver == specs


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["momentum", "--sheet", "A", "--ignore", "id"], "--sheet, --ignore cannot apply"),
        (["momentum", "--target", "y"], "--target names a column of --data"),
        (["fit", "a.csv", "--alpha", "1"], "--alpha needs a penalised --model"),
        (["fit", "a.csv", "--model", "lasso", "--l1-ratio", "1"], "--l1-ratio goes with"),
        (["check", "main", "--existing", "--python", "3.12"], "--python cannot apply"),
        (["history", "--from", ".", "--out", "o", "--steps", "3"], "--steps cannot apply"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(args, cause, refusal):
    assert cause in refusal(*args)


def test_a_preset_that_a_settings_file_overrides_is_refused(refusal, configured, tmp_path):
    (tmp_path / "all.json").write_text(json.dumps({"seeds": 30}))
    (tmp_path / "some.json").write_text(json.dumps({"tol": 0.1}))
    assert "--quick cannot apply" in refusal("reproduce", "--quick", "--settings", "all.json")
    assert configured("reproduce", "--quick", "--settings", "some.json").seeds == 200
