"""An import writes the language that was asked for, or is refused, and its name works with data and files."""

import shutil

import pytest
import torch

from fairseq_docnmt import Translator, UserError, describe, export_model, import_model, translate_file
from fairseq_docnmt.checkpoints.checkpoint import Checkpoint
from fairseq_docnmt.formats.registry import parse_whole
from support.harness import built_once, generate, refused, run, slow, train, write_lines
from support.public_models import USAGE, Original, Usage, build_public_model, change_settings

NLLB_CODES = ("cym_Latn", "eng_Latn", "nno_Latn", "nob_Latn", "srp_Cyrl", "zho_Hans", "zho_Hant")
MARIAN_CODES = ("cmn", "cmn_Hans", "cmn_Hant", "yue_Hant")


@pytest.fixture(scope="session")
def nllb(store, corpus):
    return built_once(store / "nllb-codes", lambda folder: build_public_model("nllb", folder, corpus, codes=NLLB_CODES))


@pytest.fixture(scope="session")
def chinese(store, corpus):
    options = {"codes": MARIAN_CODES, "languages": ("eng", "zho")}
    return built_once(store / "en-zh", lambda folder: build_public_model("marian-multi", folder, corpus, **options))


@pytest.mark.parametrize(
    ("flags", "name", "code"),
    [("", "zh", "cmn_Hans"), slow("-t zh_TW", "zh_TW", "cmn_Hant"), slow("-t cmn", "zh", "cmn")],
)
def test_import_prints_the_code_and_stores_the_standard_name(flags, name, code, chinese, tmp_path):
    assert f"`>>{code}<< TEXT" in run(f"docnmt import {chinese} {flags} -o {tmp_path}/model.pt").out
    assert Checkpoint(tmp_path / "model.pt").languages.name == f"en-{name}"


def test_a_forced_code_is_printed_too(nllb, tmp_path):
    out = run(f"docnmt import {nllb} -s cym_Latn -t no -o {tmp_path}/model.pt").out
    assert "`cym_Latn TEXT" in out and "code nob_Latn" in out and "\ncy: " in out


@pytest.mark.parametrize(
    ("family", "source", "target", "words"),
    [
        ("m2m100", "en", "zh-HK", "nearest that it has: zh"),
        ("m2m100", "uz-Cyrl", "en", "nearest that it has: uz"),
        ("mbart50", "en", "hi-Latn", "nearest that it has: hi"),
        ("m2m100", "en", "tlh", "yo, zh, zu"),
        ("m2m100", "eng", "en", "one language"),
    ],
)
def test_another_script_is_refused_with_what_the_model_has(family, source, target, words, public, tmp_path):
    with pytest.raises(UserError, match=words):
        import_model(public(family) / "original", tmp_path / "model.pt", source_lang=source, target_lang=target)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    ("family", "key"),
    [("mbart50", "forced_bos_token_id"), ("nllb", "forced_bos_token_id"), ("mbart", "decoder_start_token_id")],
)
def test_a_model_whose_settings_force_one_target_takes_no_other(family, key, public, tmp_path):
    folder = shutil.copytree(public(family) / "original", tmp_path / "original")
    change_settings(folder / "generation_config.json", **{key: Original(folder, USAGE[family]).start[-1]})
    with pytest.raises(UserError, match="writes only fr"):
        import_model(folder, tmp_path / "model.pt", source_lang="en", target_lang="de")
    import_model(folder, tmp_path / "model.pt", source_lang="de")
    assert Checkpoint(tmp_path / "model.pt").languages.name == "de-fr"


def test_mbart_from_english_reads_no_other_language(public, tmp_path):
    folder = shutil.copytree(public("mbart50") / "original", tmp_path / "mbart-large-50-one-to-many-mmt")
    with pytest.raises(UserError, match="reads only English"):
        import_model(folder, tmp_path / "model.pt", source_lang="it", target_lang="de")
    import_model(folder, tmp_path / "model.pt", source_lang="en-GB", target_lang="de-AT")


def as_imported_before(path, source, target):
    """Earlier imports stored the names as they were typed."""
    state = torch.load(path)
    record = state["task_state"]["docnmt"]
    del record["origin"]["asked_target"]
    for side, name in zip(record["languages"], (source, target), strict=True):
        side["language"] = side["pipeline"]["language"] = name
    torch.save(state, path)
    return path


@pytest.mark.slow
def test_an_earlier_import_under_the_models_codes_works_with_the_usual_ones(nllb, small_corpus, tmp_path):
    import_model(nllb, tmp_path / "model.pt", source_lang="en", target_lang="zho_Hans")
    parent = as_imported_before(tmp_path / "model.pt", "eng_Latn", "zho_Hans")
    for theirs, ours in (("en", "en"), ("fr", "zh"), ("fr", "zh_TW"), ("fr", "cy")):
        shutil.copy(small_corpus / f"test.{theirs}", tmp_path / f"text.{ours}")
    command = (
        f"docnmt prepare -s en --like {parent} --trainpref {tmp_path}/text --testpref {tmp_path}/text --keep-held-out"
    )
    flags = f"--init-from {parent} --max-update 1 --disable-validation"
    for target in ("zh", "zh_TW"):  # A model may be adapted to another script.
        run(f"{command} -t {target} --destdir {tmp_path}/{target}")
        sizes = describe(tmp_path / target)["dictionary_sizes"]
        assert sizes[target] == describe(parent)["dictionary_sizes"]["zho_Hans"]
        child = train(tmp_path / target, tmp_path / f"run-{target}", "sentence_transformer", flags)
    assert all(generate(tmp_path / "zh", f"{parent}:{tmp_path}/run-zh/checkpoint_last.pt", "--max-len-b 3", "H"))
    run(f"docnmt prepare -s en --only-source --like {parent} --testpref {tmp_path}/text --destdir {tmp_path}/mono")
    assert generate(tmp_path / "mono", parent, "--max-len-b 3") == generate(tmp_path / "zh", parent, "--max-len-b 3")
    own = command.replace("-s en", "-s eng_Latn -t zho_Hans")
    for theirs, ours in (("en", "eng_Latn"), ("fr", "zho_Hans")):
        shutil.copy(small_corpus / f"test.{theirs}", tmp_path / f"text.{ours}")
    run(f"{own} --destdir {tmp_path}/own")
    train(tmp_path / "own", tmp_path / "replayed", "sentence_transformer", f"{flags} --replay {tmp_path}/zh")
    refused(f"docnmt translate {parent} {child}", "eng_Latn-zho_Hans", "en-zh_TW")
    refused(f"{command} -t cy --destdir {tmp_path}/cy", "is for eng_Latn-zho_Hans, not en-cy")
    export_model(child, "huggingface", tmp_path / "exported")
    exported = Original(tmp_path / "exported", Usage(start=("</s>", "zho_Hans")))
    assert exported.model.generation_config.forced_bos_token_id == exported.start[1]
    page = write_lines(tmp_path / "page.html", ['<html lang="en"><p lang="en">The car.</p></html>'])
    translate_file(Translator.load(parent, max_len=3), page, tmp_path / "out.html")
    assert (tmp_path / "out.html").read_text().count('lang="zh"') == 2


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(("family", "target"), [("m2m100", "sr"), ("mbart50", "zh")])
def test_an_earlier_import_of_another_script_does_not_translate(family, target, public, tmp_path):
    import_model(public(family) / "original", tmp_path / "model.pt", source_lang="en", target_lang=target)
    Translator.load(as_imported_before(shutil.copy(tmp_path / "model.pt", tmp_path / "right.pt"), "en", target))
    with pytest.raises(UserError, match=f"Import it again with -t {target}"):
        Translator.load(as_imported_before(tmp_path / "model.pt", "en", f"{target}-Latn"))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["mbart50", "nllb"])
def test_an_earlier_import_for_a_target_that_the_settings_rule_out_does_not_translate(family, public, tmp_path):
    export_model(public(family) / "imported.pt", "huggingface", tmp_path / "french")
    import_model(tmp_path / "french", tmp_path / "model.pt", source_lang="en")
    Translator.load(as_imported_before(shutil.copy(tmp_path / "model.pt", tmp_path / "right.pt"), "en", "fr"))
    with pytest.raises(UserError, match="imported for de, but the model writes fr"):
        Translator.load(as_imported_before(tmp_path / "model.pt", "en", "de"))


def catalogue(language):
    return f'msgid ""\nmsgstr "Language: {language}\\n"\n\nmsgid "a"\nmsgid_plural "b"\nmsgstr[0] ""\nmsgstr[1] ""\n'


def test_a_file_for_a_region_is_refused_by_an_import_that_passed_over_its_code(corpus, tmp_path):
    build_public_model("marian-multi", tmp_path / "original", corpus, codes=("es", "es_MX", "fr"))
    import_model(tmp_path / "original", tmp_path / "model.pt", target_lang="es")
    translator = Translator.load(tmp_path / "model.pt", max_len=2)
    translate_file(translator, write_lines(tmp_path / "a.po", [catalogue("es_BO")]), tmp_path / "out.po")
    with pytest.raises(UserError, match="Import it again with -t es-MX"):
        translate_file(translator, write_lines(tmp_path / "a.po", [catalogue("es_MX")]), tmp_path / "out.po")


def xliff(language):
    return f'<xliff version="1.2"><file target-language="{language}"><body/></file></xliff>'


def rendered(path, content, target):
    parsed = parse_whole(write_lines(path, [content]), ("eng", target))
    return parsed.render(parsed.passages)[0].decode()


@pytest.mark.parametrize(
    ("stated", "model", "fits"),
    [
        *((stated, model, True) for stated, model in (("is", "isl_Latn"), ("sw", "swh_Latn"), ("nb_NO", "no"))),
        *((stated, model, True) for stated, model in (("pt_BR", "pob"), ("de_CH", "de"), ("zh_HK", "zho_Hant"))),
        *((stated, model, False) for stated, model in (("zh_HK", "zho"), ("sr@latin", "sr"), ("pt_PT", "pob"))),
        *((stated, model, False) for stated, model in (("nn", "no"), ("fr_FR", "fr-CA"))),
    ],
)
def test_a_file_must_name_the_models_language_and_script(stated, model, fits, tmp_path):
    for name, content in (("a.po", catalogue(stated)), ("a.xliff", xliff(stated))):
        if fits:
            assert stated in rendered(tmp_path / name, content, model)
        else:
            with pytest.raises(UserError, match=f"Use a model for {stated}"):
                rendered(tmp_path / name, content, model)


@pytest.mark.parametrize(
    ("model", "tag", "locale"), [("cym_Latn", "cy", "cy"), ("pob", "pt-BR", "pt_BR"), ("zho_Hant", "zh-Hant", "zh_TW")]
)
def test_a_file_gets_the_standard_name(model, tag, locale, tmp_path):
    assert f"Language: {locale}\\n" in rendered(tmp_path / "a.po", catalogue(""), model)
    assert f'target-language="{tag}"' in rendered(tmp_path / "a.xliff", xliff(""), model)
    assert f'lang="{tag}"' in rendered(tmp_path / "a.html", '<p lang="en">A.</p>', model)
