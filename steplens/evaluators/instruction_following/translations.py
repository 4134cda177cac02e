"""Puts the commonest instructions of other major languages into English, so that the same rules check them."""

import re

from steplens.evaluators.instruction_following.rules import compiled
from steplens.evaluators.text import word_set, words

_ANSWERING = """antworte antworten antwortest réponds répondez répondre responde responda responder respondes contesta
rispondi rispondere antwort réponse respuesta resposta risposta"""
_COMPOSING = """erkläre erklär beschreibe schreibe schreib fasse explique expliquez décris écris résume résumez explica
describe escribe resume escreva descreva spiega descrivi scrivi riassumi"""
_TRIGGERS = frozenset(words(f"{_ANSWERING} {_COMPOSING}")) - word_set("describe resume")

# The verb opens its clause, or follows a word that aims it at the model: "please", "you must", "your".
_AIMED = (
    r"(?:^|, |\b(?:bitte|du|deine|ihre|und|immer|tu|vous|dois|devez|ta|votre|et|toujours|debes|siempre|solo|favor|y"
    r"|deve|devi|sua|tua|sempre) )"
)
_ANSWER = rf"{_AIMED}(?:{'|'.join(_ANSWERING.split())})\b"
_WRITE = rf"{_AIMED}(?:{'|'.join(f'{_ANSWERING} {_COMPOSING}'.split())})\b"
_IN_CHINESE = r"(?:^|[，,：:请只仅]|务必|必须|始终|总是)(?:使?用|以|按)\s?(?:{0})\s?(?:格式)?来?(?:回答|回复|作答|输出)"
_IN_JAPANESE = r"(?:{0})(?:形式)?(?:のみ|だけ)?で(?:回答|答え|返答|応答|出力)(?:し?て|すること|せよ|し?なさい)(?!い)"
_IN_EITHER = f"{_IN_CHINESE}|{_IN_JAPANESE}"
_HAN = re.compile("[\u4e00-\u9fff]")
_GAP = r"[^,;:]{0,60}?"
_AT_MOST = (
    r"(?:höchstens|maximal|(?:nicht mehr|weniger) als|au (?:plus|maximum)|moins de|pas plus de|m[aá]ximo(?: de)?"
    r"|menos de|no más de|al massimo|meno di)"
)
_UNITS = {
    "words": "wörtern?|worten?|mots|palabras|palavras|parole",
    "sentences": "sätzen?|satz|phrases?|frases?|oraci(?:ón|ones)|frasi",
    "characters": "zeichen|caractères|caracteres|caratteri",
}
_ONE = r"(?:einem(?: einzigen)? satz|une(?: seule)? phrase|uma(?: única)? frase|una(?: sola)? (?:frase|oración))\b"
# Each language's names in Latin script, then in Chinese and Japanese.
_LANGUAGES = {
    "english": ("englisch|anglais|ingl[eé]se?|inglês", "英文|英语|英語"),
    "german": ("deutsch|allemand|alemán|alemão|tedesco", "德语|ドイツ語"),
    "french": ("französisch|français|franc[eéê]se?", "法语|フランス語"),
    "spanish": ("spanisch|espagnol|español|espanhol|spagnolo", "西班牙语|スペイン語"),
    "italian": ("italienisch|italien|italiano", "意大利语|イタリア語"),
    "portuguese": ("portugiesisch|portugais|portugu[éê]s|portoghese", "葡萄牙语|ポルトガル語"),
    "chinese": ("chinesisch|chinois|chino|chinês|cinese", "中文|汉语|中国語"),
    "japanese": ("japanisch|japonais|japon[éê]s|giapponese", "日语|日文|日本語"),
}
_PHRASES = [
    (
        rf"{_ANSWER}{_GAP}\b(?:in|im|als|mit|en|em|con|com|avec|au|como)(?: \w+){{0,2}} json\b"
        rf"|{_IN_EITHER.format('json')}|(?:只|仅)(?:输出|返回)\s?json",
        "respond in json",
    ),
    (rf"{_WRITE}{_GAP}\b(?:in|mit|en|em|con) {_ONE}|用一句话|[一1]文で", "use exactly 1 sentence"),
    (r"(\d{1,5})\s?(?:文字|个?字)以[内下]|不超过\s?(\d{1,5})\s?个?字", r"use at most \1\2 characters"),
    *(
        (
            rf"{_WRITE}{_GAP}\b(?:{_AT_MOST} (\d{{1,5}}) (?:{names})\b"
            rf"|(\d{{1,5}}) (?:{names}) (?:maximum|au plus|como máximo|no máximo|o menos|ou moins|oder weniger))",
            rf"use at most \1\2 {unit}",
        )
        for unit, names in _UNITS.items()
    ),
    *(
        (
            rf"{_ANSWER}{_GAP}\b(?:auf|in|en|em) (?:{latin})\b|{_IN_EITHER.format(cjk)}",
            f"respond in {language}",
        )
        for language, (latin, cjk) in _LANGUAGES.items()
    ),
]
# A condition, a negation, a permission, an alternative, a question, or a limit on each of several parts.
_HEDGED = (
    r"\b(?:wenn|falls|sofern|außer|sonst|nicht(?! mehr als)|nie|niemals|kein\w*|kannst|darfst|oder(?! weniger)|jede\w?"
    r"|si|sauf|sinon|quand|lorsque|pas(?! plus de)|jamais|peux|pouvez|ou(?! moins)|chaque|cuando|salvo|nunca|denn"
    r"|no(?! más de| máximo)|puedes|o(?= en )|cada|se|quando|não|non|mai|puoi|ogni)\b"
    r"|如果|若|除非|否则|时|不要|别|可以|或|每|場合|なら|とき|時は|ないで|または|各|为什么|なぜ|[?？]"
)


def may_instruct(text: str) -> bool:
    """A quick test that spares most texts the patterns."""
    return not _TRIGGERS.isdisjoint(words(text)) or (not text.isascii() and bool(_HAN.search(text)))


def in_english(clause: str) -> list[str]:
    """The instructions in a lower-case clause. One in Chinese or Japanese may hold several sentences."""
    return [
        found.expand(english)
        for sentence in re.split("(?<=[。！？])", clause)
        if not compiled(_HEDGED).search(sentence)
        for pattern, english in _PHRASES
        if (found := compiled(pattern).search(sentence))
    ]
