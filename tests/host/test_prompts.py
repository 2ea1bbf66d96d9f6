"""Prompts and tokens, held to those of LiteRT-LM's own package."""

import zipfile

import litert_lm
import pytest
import sentencepiece

import litegpu
import tiny_llama
from bundles import LAYERS, NO_DEVICE, greedy, sentence_pieces, write_bundle

PARTS = (
    "{{ bos_token }}{% for m in messages %}[{{ m.role[0] }}]"
    "{% for part in m.content %}{% if part.type == 'text' %}{{ part.text }}{% endif %}{% endfor %}"
    "{{ ';' }}{% endfor %}{% if add_generation_prompt %}[a]{% endif %}"
)
EITHER = """{% for m in messages %}
  {% if m.content is string %}{{ m.content }}{% else %}{{ m.content[0].text }}{% endif %}
  {%- generation -%}
 {{ {'r': '<'} | tojson }} {% endgeneration %}

{% endfor %}
{{ enable_thinking is defined and 'y' or 'n' }}
"""
AFFIXES = {
    role: {"prefix": f"[{role[0]}", "suffix": f"{role[0]}]"} for role in ("user", "model", "system")
}
# The first is token 105.
GEMMA = (*(f"<u{i}>" for i in range(102)), "<start_of_turn>", "<end_of_turn>")
FORMS = {
    "parts": {"jinja_prompt_template": PARTS},
    "either": {"jinja_prompt_template": EITHER},
    "affixes": {"prompt_templates": AFFIXES, "llm_model_type": {"qwen3": {}}},
    "nothing": {"llm_model_type": {"generic_model": {}}},
    "gemma3": {"prompt_templates": AFFIXES, "llm_model_type": {"gemma3": {}}},
    "gemma3n": {"llm_model_type": {"gemma3n": {}}},
    "function_gemma": {"llm_model_type": {"function_gemma": {}}},
    "gemma by its tokenizer": {},
}
SPELLED = {"start_token": {"token_str": "<s>"}, "stop_tokens": [{"token_str": "</s>"}]}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opened(**bundle):
    return litegpu.LanguageModel(write_bundle(**bundle), **NO_DEVICE)


@pytest.mark.parametrize("system", [None, "Be "])
@pytest.mark.parametrize("form", FORMS)
def test_a_prompt_and_its_reply_are_litert_lms(form, system):
    metadata = {"jinja_prompt_template": None} | SPELLED | FORMS[form]
    model, message = opened(pieces=sentence_pieces(*GEMMA), **metadata), " a </s> {{b}}"
    reply = model.chat(system).send(message, max_tokens=4)
    with (
        litert_lm.Engine("m.litertlm", cache_dir=":nocache", max_num_tokens=80) as engine,
        engine.create_conversation(system_message=system, max_output_tokens=4) as theirs,
    ):
        text = theirs.render_message_to_string({"role": "user", "content": message})
        assert reply.prompt_tokens == [engine.bos_token_id, *engine.tokenize(text)]
        assert reply.read() == theirs.send_message(message)["content"][0]["text"]


@pytest.mark.parametrize(
    "template",
    [
        "{% for m in messages %}{{ '[' + m.role[0] + ']' + m.content + ';' }}{% endfor %}[a]",
        "{% for m in messages if m.role != 'assistant' %}"
        "[{{ m.role[0] | replace('m', 'a') }}]{{ m.content }};{% endfor %}[a]",
        PARTS,
    ],
)
def test_each_form_of_message_gives_the_same_second_turn(template):
    model = opened(jinja_prompt_template=template)
    chat = model.chat("S", max_tokens=3)
    first = chat.send("one")
    first.read()
    assert first.prompt_tokens == [0, *model.tokenizer.encode("[s]S;[u]one;[a]")]
    following = model.tokenizer.encode(";[u]two;[a]")
    assert chat.send("two").prompt_tokens == first.prompt_tokens + first.tokens + following


@pytest.mark.parametrize(
    ("template", "role"),
    [
        ("{% for m in messages %}{{ m.role }}: {{ m.text }}{% endfor %}", "system"),
        ("{{ messages[-1].content }}", "system"),
        ("{{ messages[0].content }} user", "user"),
        ("{% for m in messages %}{{ m.content[:3] }}{% endfor %}", "user"),
    ],
)
def test_a_template_that_loses_a_message_is_an_error(template, role):
    with pytest.raises(litegpu.LitegpuError, match=f"leaves out the {role} message"):
        opened(jinja_prompt_template=template).chat("s").send("user")


def test_sentencepieces_control_tokens_are_single_tokens():
    template = "{{ messages[0].content }}{{ eos_token }}"
    model = opened(pieces=sentence_pieces(), jinja_prompt_template=template, **SPELLED)
    pieces = sentencepiece.SentencePieceProcessor(model_proto=sentence_pieces())
    assert model.chat().send("<s>a").prompt_tokens == [1, *pieces.encode("<s>a"), 2]
    assert model.complete("<s>a").prompt_tokens == [1, *pieces.encode("a")]
    # With all else suppressed, the reply starts with its stop.
    others = {"ids": [token for token in range(tiny_llama.WORDS) if token != 2]}
    reply = opened(pieces=sentence_pieces(), suppress_tokens=others, **SPELLED).complete("a")
    assert (reply.read(), reply.tokens, reply.finish) == ("", [2], "stop")


def test_thinking_is_the_templates_choice_unless_it_is_set():
    model = opened(jinja_prompt_template="{{ messages[0].content }}{{ enable_thinking }}")
    prompts = [model.chat(thinking=on).send("a").prompt_tokens[1:] for on in (None, True, False)]
    assert list(map(model.tokenizer.decode, prompts)) == ["a", "aTrue", "aFalse"]


def field(number, content):
    """A short text or message in the wire format of protocol buffers."""
    key = [number << 3 | 2] if number < 16 else [number << 3 & 127 | 130, number >> 4]
    return bytes([*key, len(content)]) + content


ROLES = field(1, field(2, b"[u") + field(3, b"!\n")) + field(2, field(2, b"[m") + field(3, b"!\n"))


@pytest.mark.parametrize("zeros", [0, 1, 2, 4])
@pytest.mark.parametrize(
    "parameters",
    [
        field(6, b"<s>") + field(17, ROLES),
        bytes([4 << 3, 1]) + field(8, field(2, b"[u") + field(3, b"!\n[m")),
    ],
)
def test_a_task_file_with_mediapipes_metadata(parameters, zeros, tmp_path):
    path = tmp_path / "m.task"
    path.write_bytes(bytes(zeros))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("TF_LITE_PREFILL_DECODE", tiny_llama.build(LAYERS))
        archive.writestr("TOKENIZER_MODEL", sentence_pieces())
        archive.writestr("METADATA", parameters + field(5, b"!"))
    model = litegpu.LanguageModel(path, **NO_DEVICE)
    chat = model.chat(max_tokens=3)
    first = chat.send("a")
    first.read()
    assert first.prompt_tokens == [1, *model.tokenizer.encode("[ua!\n[m")]
    assert first.tokens == greedy(first.prompt_tokens, 3)
    following = model.tokenizer.encode("!\n[ub!\n[m")
    assert chat.send("b").prompt_tokens == first.prompt_tokens + first.tokens + following
