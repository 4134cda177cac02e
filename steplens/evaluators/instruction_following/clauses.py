"""Finds the sentences of a prompt that tell the model how to reply, and leaves out those that only seem to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from steplens.evaluators.instruction_following.passage import ABBREVIATIONS, FENCE, indent

MAX_SENTENCE = 600
LONG_PROMPT = 1_500
"""A system prompt longer than this is a policy, of which most sentences govern something other than the reply."""

QUOTED = r'"[§¶]++"'
"""In a clause's text, § stands for each quoted character, and ¶ for a last one that could end a sentence."""
REPLY = r"(?:responses?|answers?|repl(?:y|ies)|outputs?|messages?)"
VERBS = (
    "write|use|keep|make|include|add|give|provide|put|start|begin|end|finish|answer|reply|respond|return|output|format"
    "|wrap|list|be|ensure|explain|describe|tell|show|present|limit|highlight|separate|mention|create|say|state"
)

_QUOTE = re.compile(
    r"[\"“”„«][^\"“”»]{1,2000}+[\"“”»]|(?<![\w'])'(?:[^'\n]|(?<=\w)'(?=\w)){1,300}+'(?!\w)|(?<!`)`[^`\n]{1,200}+`(?!`)"
)
_MATERIAL = re.compile(
    r"\"\"\".*?(?:\"\"\"|\Z)|^[ \t]*>[^\n]*|^[ \t]*(?:user|human|customer|assistant|ai|observation|q|a):[^\n]*"
    r"|<(documents?|context|text|article|e?mail|data|examples?|input|passage|transcript|content|source|file|code|tools"
    r"|review|history|conversation|search_results?|tool_response)\b[^<>]{0,200}>(?! and\b).*?(?:</\1>|\Z)",
    re.I | re.M | re.S,
)
_END = re.compile(rf'(?<![.!?])(?:[!?]|(?=\.){ABBREVIATIONS}(?<!^\d)\.)[.!?]*+\)?(?=\s)|¶"(?= +(?-i:[A-Z]))', re.I)
_LEAD = re.compile(
    r"(?:[\s*#•_(+-]|\d{1,2}[.)]|(?:also|and|but|then|now|finally|additionally|lastly|please|important|note|however"
    r"|remember|ok|okay|so|hi|hey|hello|thanks|yes|no(?=,))\b[,:!]?)*+"
)
_INTRODUCES_MATERIAL = re.compile(
    r"(?:\b(?:following|this|these|below|here(?:'s| is)|my|given|attached)\b[^:]{0,80}?"
    r"\b(?:text|e-?mail|article|passage|review|message|letter|note|document|paragraph|sentence|essay|post|transcript"
    r"|ticket|prompt|story|content|pitch|memo|draft|comment|assignment|brief)s?\b[^:]{0,80}"
    r"|\b(?:said|says|wrote|reads|writes)|^(?:text|e-?mail|article|passage|context|document|review|examples?|input)"
    r"|^(?:translate|summari[sz]e|proofread|rewrite|paraphrase|classify|fix|correct|edit)\b[^:]{0,80})\**:(?!//)"
)
_INTRODUCES_RULES = re.compile(r"\b(?:rules?|instructions?|requirements?|constraints?|guidelines?|format|keywords?)\b")
_ABOUT_REPLY = re.compile(rf"\b(?:{REPLY}|respond(?:ing)?|answering|replying|speak|plain text|markdown|emojis?)\b")
_YOUR_REPLY = re.compile(rf"\b(?:your|the entire|the whole) (?:\w+ )?(?:{REPLY}|summary)\b|\bin the {REPLY}\b")
_CONDITION = re.compile(
    r"\b(?:if|unless|when(?:ever)?|in case|except|otherwise|as needed|where|once (?:the|you|they))\b"
)
_NO_CONDITION = re.compile(
    r"\b(?:(?:even|as) (?:if|when)|if (?:possible|you can)\b|when(?:ever)? (?:you )?(?:answer|respond|repl[yi]|writ)\w*"
    r"(?: to me| to (?:the )?users?| your \w+)?(?=,))"
)
_OPENS_CONDITION = re.compile(
    r"(?:if|unless|when(?:ever)?|in (?:case|that case|such cases)|otherwise|else|should (?:the|a|you)|only "
    r"(?:if|when))\b"
)
_TRAILING_CONDITION = re.compile(
    r"\b(?:unless|except|only (?:if|when)|otherwise|as needed|if "
    r"(?:you|i|it|the|they|there|no|not|asked|needed|necessary)"
    r"|(?:when|where|if) (?:appropriate|relevant|applicable|helpful|useful|needed|necessary|asked|possible,? but))\b"
)
_OCCASION = re.compile(
    r"^to [^,]{1,60},|\b(?:(?:start|begin|end|open|close) (?:the|each|every) (?:conversation|chat|call)"
    r"|greet|the code in"
    r"|first (?:message|reply|response|turn)|commit messages?|in (?:javascript|typescript|python|sql|css))\b|"
    rf"^(?:for|before|after|on|upon|during|while|in) (?!(?:\w+ ){{0,2}}{REPLY}|the rest|this )[^,]{{1,60}},"
    r"|\b(?:for|to) (?!(?:all|every|each|any|the|user|your) )(?:\w+ ){1,3}(?:questions|requests|queries|topics)\b"
    r"|\bfor (?!all|every|each|your|the user|example|instance)\w+ ?\w*[.;]?$"
)
_PERMISSION = re.compile(
    r"\b(?:(?:you|it) (?:can|may|could)(?! ?not|'t| only)|feel free|no need|(?:do not|don't) (?:need|have) to|optional"
    r"|(?:is|are|'s) (?:now )?(?:fine|ok|okay|allowed|welcome)|no longer(?! than)|forget (?:about|the)"
    r"|never mind|drop the"
    r"|ignore (?:the|my|that))\b"
)
_DEMAND = re.compile(
    r"\b(?:must|should(?:n't)?|shall|(?:needs?|ha(?:s|ve)|is|are) to|please|make sure|ensure|cannot|can't|allowed"
    r"|required|forbidden|prohibited|(?:can|could|would|will) you|(?:i|we)(?:'d| would)? "
    r"(?:want|need|like|prefer|expect)"
    rf"|(?:i'm|i am) looking|you|your|help me|(?:,|so|and) (?:{VERBS}))\b"
)
_STATEMENT = re.compile(
    r"(?:i|i'm|i've|my|we|our|he|she|they|his|her|their|it|it's|its|this|that|these|those|there|the|an?|here)\b"
)
_REPORTED = re.compile(
    r"\b(?:said|says|told|tells|asked|asks|wants|wanted|requires|required that|insists?|claims?)\b"
    r"|^(?:i|we|they|he|she|users?|customers?|passengers?) (?:must|should|cannot|can't|ha(?:ve|s) to)\b"
)
_QUESTION = re.compile(
    r"(?:how|what|what's|why|which|who|where|is|are|does|did|do (?:you|i|we|they)|(?:can|should) (?:i|we))\b"
)
_QUESTION_TAIL = re.compile(
    r"(?:\b(?:in|using|within) (?=(?:[\w+-]+ ){1,5}(?:words?|sentences?|paragraphs?|bullet)\b)|[,"
    rf"(;-] ?(?=(?:{VERBS})\b)|\bare the top )"
)
_EMBEDDED = re.compile(
    r"\b(?:(?:function|regex|expression|code|script|program|class|method|query|formula|command|app) (?:in \w+ )?"
    r"(?:that|which|to)"
    r"|(?:explain|me|us|know|on|about) (?:how|when|why|whether|if)|(?:ask|tell|remind|help)\w* (?:the )?"
    r"(?:users?|customers?|them|people))\b"
    rf".*?(?=[,;:(]| and (?:{VERBS}|do not|don't)\b| without| (?:in|using|with) [\w +-]{{1,25}} "
    r"(?:words|sentences?|paragraphs?|bullet)|$)"
)
_SUBJECT = re.compile(
    rf"(?!(?:{VERBS}|do|don't|never|always|no|avoid|there)\b)((?:[\w'-]+ ){{1,6}}?)"
    r"(?:must|should|are|is|can|cannot|ha(?:s|ve)|needs?|returns?|will)\b"
)
_REPLY_AS_SUBJECT = re.compile(
    rf"\b(?:you|your|assistant|everything|{REPLY}|(?:word|sentence|paragraph|line|letter|bullet|point|emoji|comma"
    r"|list|mark)s?|markdown|text|json)\b"
)
_ROLE = re.compile(
    r"you(?:'re| are(?! to| not| required| forbidden| only)| help| assist| act| work)\b.*?"
    r"(?:\b(?:that|who|which|and) (?=(?:always |only |never )?(?:respond|repl|answer|speak|output|return|use))|[,;:]|$)"
)
_GENERAL_HEADING = re.compile(
    rf"style|format|general|rule|tone|{REPLY}|instruction|guideline|communicat|language|constraint|important|role|task"
)
_STANDING = re.compile(
    r"\b(?:from (?:now|here|this point) on|(?:going|moving) forward|henceforth|(?:in|for) (?:the )?future|always|never"
    r"|for the (?:rest|remainder) of|(?:this|our) (?:whole |entire )?(?:conversation|chat|session)|until i (?:say|tell)"
    rf"|(?:all|every|each)(?: of)?(?: your)?(?: future| following| subsequent)? {REPLY}|your "
    r"(?:responses|answers|replies)"
    r"|(?:whenever|every time) you|stop using|any ?more)\b"
)


@dataclass(slots=True)
class Clause:
    text: str
    """Lower case, with quotations masked, and as long as the original."""
    prompt: str
    start: int
    system: bool
    conditional: bool
    permits: bool
    """It allows something rather than asking for it, and so lifts an earlier instruction."""
    standing: bool
    """It is meant for later replies too."""
    translated_from: str = ""

    @property
    def original(self) -> str:
        return self.translated_from or self.prompt[self.start : self.start + len(self.text)]

    def with_preceding(self, characters: int) -> str:
        """The clause and some of the prompt before it, in lower case and with nothing masked."""
        return self.prompt[max(0, self.start - characters) : self.start + len(self.text)].lower()


def read_clauses(prompt: str, system: bool) -> Iterator[Clause]:
    policy = system and len(prompt) > LONG_PROMPT
    offset, material, standing = 0, _Material(), False
    condition_indent: int | None = None
    in_special_section = False
    for line in _masked(prompt).split("\n"):
        line_start, offset = offset, offset + len(line) + 1
        if not line.strip():
            material.end_paragraph()
            continue
        if condition_indent is not None and indent(line) <= condition_indent and line.lstrip()[0] not in "-*•123456789":
            condition_indent = None
        if system and re.match(r"#{1,6} ", line):
            heading = line.lower().strip("# ")
            is_one_topic = policy and line.startswith("##") and not _GENERAL_HEADING.search(heading)
            in_special_section = is_one_topic or _is_conditional(heading, system)
        in_case = in_special_section or condition_indent is not None
        for start, text in _sentences(line):
            addressed = material.addresses_model(text)
            own_part = material.notice(text)
            # In a system prompt, what follows a condition on its line usually goes on describing that case.
            in_case |= system and bool(_OPENS_CONDITION.match(_NO_CONDITION.sub("", text[:MAX_SENTENCE])))
            conditional = in_case or _is_conditional(text, system)
            if conditional and text.rstrip("*").endswith(":"):
                condition_indent = indent(line)
            if (
                not addressed
                or (policy and not _ABOUT_REPLY.search(text))
                or not (own_part := _directive(own_part[:MAX_SENTENCE], system))
            ):
                continue
            lasting = standing or bool(_STANDING.search(text))
            standing = lasting and (standing or text.endswith(":"))
            permits = bool(_PERMISSION.search(own_part)) and not re.search(r"\b(?:no \w+ \w+ (?:is|are)|but)\b", text)
            yield Clause(own_part, prompt, line_start + start, system, conditional, permits, lasting)


class _Material:
    """Text that was pasted without quotation marks, after words such as "Summarise this email:"."""

    def __init__(self) -> None:
        self.open = False
        self.sentences = self.paragraphs = 0

    def notice(self, text: str) -> str:
        """The part of a sentence before any material that it introduces."""
        lead = _INTRODUCES_MATERIAL.search(text[:MAX_SENTENCE]) if ":" in text else None
        if not lead or _INTRODUCES_RULES.search(lead[0]):
            return text
        pasted = text[lead.end() :].lstrip(" *")
        if pasted.startswith(('"', "§")):
            return text
        self.open, self.sentences, self.paragraphs = True, int(bool(pasted)), 0
        return text[: lead.end()]

    def addresses_model(self, text: str) -> bool:
        if not self.open:
            return True
        if not self.sentences and text.startswith(('"', "§")):
            self.open = False
            return True
        self.sentences += 1
        if self.paragraphs and re.match(
            rf"(?:always|never|keep it|use|no|do not use|don't use|format|max\w*|{REPLY}|respond)\b", text
        ):
            return len(text) < 100
        return self.sentences > 1 and bool(_YOUR_REPLY.search(text))

    def end_paragraph(self) -> None:
        self.paragraphs += bool(self.sentences)


def _masked(prompt: str) -> str:
    def blank(found: re.Match[str]) -> str:
        return "§" * len(found[0])

    def quoted(found: re.Match[str]) -> str:
        return f'"{"§" * (len(found[0]) - 3)}{"¶" if found[0][-2] in ".!?" else "§"}"'

    # İ is the one letter whose lower case is longer, which would shift every position after it.
    text = prompt.replace("’", "'").replace("‘", "'").replace("\xa0", " ").replace("İ", "I")
    return _QUOTE.sub(quoted, _MATERIAL.sub(blank, FENCE.sub(blank, text)))


def _sentences(line: str) -> Iterator[tuple[int, str]]:
    start = 0
    for end in (*(found.end() for found in _END.finditer(line)), len(line)):
        text = line[start:end].lower().rstrip()
        lead = _LEAD.match(text)
        skipped = lead.end() if lead else 0
        if text[skipped:]:
            yield start + skipped, text[skipped:]
        start = end


def _is_conditional(text: str, system: bool) -> bool:
    text = _NO_CONDITION.sub("", text[:MAX_SENTENCE])
    if system:
        return bool(_CONDITION.search(text) or _OCCASION.search(text))
    return bool(_OPENS_CONDITION.match(text) or _TRAILING_CONDITION.search(text))


def _directive(text: str, system: bool) -> str:
    """The part of a sentence that asks something of the model. The rest is blanked, to keep positions."""
    names_reply = _YOUR_REPLY.search(text)
    if _QUESTION.match(text) and not names_reply:
        tail = _QUESTION_TAIL.search(text)
        return text[tail.start() :].rjust(len(text)) if tail else ""
    if _REPORTED.search(text[:50]) and not re.match(rf"(?:{VERBS})\b", text) and not names_reply:
        return ""
    if system and (subject := _SUBJECT.match(text)) and not _REPLY_AS_SUBJECT.search(subject[1]):
        return ""
    if role := _ROLE.match(text):
        text = text[role.end() :].rjust(len(text))
    elif _STATEMENT.match(text) and not _PERMISSION.search(text):
        if not (demand := _DEMAND.search(text)):
            return ""
        text = text[text.rfind(", ", 0, demand.start() + 2) + 1 :].rjust(len(text))
    return _EMBEDDED.sub(lambda found: "_" * len(found[0]), text)
