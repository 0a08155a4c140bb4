"""The manual's tables and the names in its prose, against the code that they describe."""

import json
import re
from typing import get_args

import typer

from speechread import Client
from speechread.errors import ErrorCode
from speechread.language.numbers import spoken_word
from speechread.language.words import split_words
from speechread.transcript import CHOICE_NOUNS
from speechread_server.cli.main import app
from speechread_server.gateway.errors import STATUSES
from speechread_server.settings import Settings
from tests.conftest import ROOT
from tests.docs.manual import PAGES, code_in, prose_of, rows_under

API = ROOT / "docs" / "api.md"


def test_the_api_page_has_just_the_servers_routes(server):
    def unnamed(route):
        return re.sub(r"\{\w+\}", "{}", route)

    paths = server.get("/openapi.json").json()["paths"]
    served = {unnamed(f"{method.upper()} {path}") for path, methods in paths.items() for method in methods}
    assert {unnamed(each) for each in code_in(prose_of(API)) if re.match(r"[A-Z]+\s/", each)} == served


def test_every_error_code_is_listed_with_its_status():
    listed = {code.strip("`"): int(status) for code, status, _ in rows_under("api.md", "Code", "Status")}
    assert listed == {code: STATUSES.get(code, 400) for code in get_args(ErrorCode)}


def test_every_method_of_the_client_is_listed():
    listed = {call.partition("(")[0] for _, calls in rows_under("api.md", "For", "Methods") for call in code_in(calls)}
    assert listed == {name for name in vars(Client) if not name.startswith("_")}


def test_every_setting_is_named_with_its_default():
    named = {each.removeprefix("SPEECHREAD_").lower() for each in code_in(prose_of(ROOT / "docs" / "deployment.md"))}
    assert Settings.model_fields.keys() <= named
    listed = {name.strip("`").lower(): default for name, default, _ in rows_under("deployment.md", "Name", "Default")}
    numbers = {name: field.default for name, field in Settings.model_fields.items() if type(field.default) is int}
    assert {name: int(listed[name]) for name in numbers} == numbers


def options_of(command):
    own = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


def test_options_in_the_prose_exist():
    of_other_programs = {"--python", "--build", "--help", "--only", "--rm", "--upgrade"}
    code = " ".join(each for page in PAGES for each in code_in(prose_of(page)))
    assert set(re.findall(r"--[a-z-]+", code)) - of_other_programs - options_of(typer.main.get_command(app)) == set()


def test_numbers_can_be_said_as_the_table_shows():
    for written, said in rows_under("grammars.md", "Written", "Said"):
        (word,) = split_words(written.strip("`"))
        assert set(said.split(", or ")) <= set(spoken_word(word)), written


def test_the_bundled_models_card_has_the_figures_that_inspect_prints_and_labels(tmp_path, capsys):
    app(["inspect", "--model", "grid-demo", "--out", str(tmp_path)], standalone_mode=False)
    printed = capsys.readouterr()
    rates = json.loads(printed.out.splitlines()[0])["provenance"]["word_error_rates"]

    card = {using.lower(): int(stored) for using, stored, _ in rows_under("grid-demo.md", "Using")}
    assert card == {CHOICE_NOUNS[name]: round(600 * rate / 100) for name, rate in rates.items()}
    assert "stored at training" in printed.err
