import pytest

from regretless.jobs.learn.vocabulary import Vocabulary


@pytest.mark.parametrize(
    ("text", "features"),
    [
        ("Win a_prize, now!", ["win", "a", "prize", "now"]),
        ("Ça coûte 5€ déjà", ["ça", "coûte", "5", "déjà"]),
        ("यह दिन दान है।", ["यह", "दिन", "दान", "है"]),
        ("இது ஒரு நல்ல நாள்", ["இது", "ஒரு", "நல்ல", "நாள்"]),
        ("领取红包。好iPhone手机", ["领取", "取红", "红包", "好", "iphone", "手机"]),
        ("無料のゲーム", ["無料", "料の", "のゲ", "ゲー", "ーム"]),
        ("วันนี้ดีมาก", ["วัน", "นนี้", "นี้ดี", "ดีม", "มา", "าก"]),
    ],
)
def test_tokenization_by_script(text, features):
    vocabulary = Vocabulary()
    vocabulary.encode_cell("x", text)
    assert vocabulary.names == [f"x: {feature}" for feature in features]


@pytest.mark.parametrize("text", ["北京", "दिल्ली", "Zürich"])
def test_one_word_is_a_category(text):
    vocabulary = Vocabulary()
    vocabulary.encode_cell("x", text)
    assert vocabulary.names == [f"x = {text}"]
