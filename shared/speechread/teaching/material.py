"""Which of a lesson's takes a training learns from, and a digest that tells whether a model has learnt just those."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from speechread.errors import SpeechreadError
from speechread.language.grammar import compile_grammar
from speechread.model.model import Model
from speechread.store.models import ModelStore
from speechread.store.names import normal_name
from speechread.teaching.lessons import Plan, Take
from speechread.teaching.script import grammar_of, script

MOST_ADDED_TAKES, MOST_TAKES_OF_ONE, MOST_NONE_OF_THESE = 3, 12, 20


@dataclass(frozen=True)
class Material:
    voice: bool
    grammar: str
    takes: list[Take]
    """Of the grammar's phrases, and of free talk."""
    none_of_these: list[Take]
    """Of speech that is none of the phrases, and so should be rejected."""
    faulty: list[Take]
    """Those that would be among the others but for their problems."""
    start_from: str | None = None

    @classmethod
    def of(cls, plan: Plan, takes: Sequence[Take]) -> Material:
        """Takes of phrases that have been dropped are kept in the lesson, but teach nothing."""
        compiled = compile_grammar(grammar := grammar_of(plan))
        words = set(compiled.words)

        def teaches(take: Take) -> bool:
            if said := take.text.split():
                return words.issuperset(said) if plan.grammar else compiled.log_weight(said) == 0
            return plan.voice or take.none_of_these

        relevant = list(filter(teaches, takes))
        return cls(
            plan.voice,
            grammar,
            [take for take in relevant if take.usable and not take.none_of_these],
            [take for take in relevant if take.usable and take.none_of_these],
            [take for take in relevant if not take.usable],
            plan.start_from,
        )

    @property
    def missing_words(self) -> list[str]:
        if self.start_from:
            return []
        return sorted(set(compile_grammar(self.grammar).words).difference(*(take.text.split() for take in self.takes)))

    @property
    def stands_alone(self) -> bool:
        """Whether it needs no model to start from. The sound needs a second take of each phrase to be trusted."""
        counts = Counter(word for take in self.takes for word in take.text.split())
        return all(counts[word] > self.voice for word in compile_grammar(self.grammar).words)

    @property
    def has_free_talk(self) -> bool:
        return not all(take.text for take in self.takes)

    @property
    def digest(self) -> str:
        """Capitals, punctuation and the order of phrases change no model, and so do not change this."""
        labels = sorted((take.id, take.text, take.none_of_these) for take in (*self.takes, *self.none_of_these))
        content = msgspec.json.encode([self.voice, sorted(self.grammar.splitlines()), labels, self.start_from])
        return hashlib.sha256(content).hexdigest()[:16]

    def added_since(self, model: Model) -> list[Take]:
        """The few latest takes, if they are all that the model lacks, and at most a fifth of the lesson."""
        for count in range(1, min(MOST_ADDED_TAKES, len(self.takes) // 5) + 1):
            if replace(self, takes=self.takes[:-count]).digest == model.provenance.lesson_digest:
                return self.takes[-count:]
        return []

    def recent(self) -> Material:
        """Faces and voices change, so a phrase that is often corrected forgets its oldest takes."""
        seen: Counter[str] = Counter()
        kept = []
        for take in reversed(self.takes):
            seen[take.text] += 1
            if seen[take.text] <= MOST_TAKES_OF_ONE or not take.text:
                kept.append(take)
        return replace(self, takes=kept[::-1], none_of_these=self.none_of_these[-MOST_NONE_OF_THESE:])


def base_model(plan: Plan, name: str, models: ModelStore) -> Model | None:
    """The model that the lesson `name` starts from. Raises if it cannot serve."""
    if plan.start_from is None:
        return None
    base = models.get(plan.start_from)
    if not base.lexicon.words or normal_name(plan.start_from) == name:
        message = f'"{plan.start_from}" cannot be started from. Name another model that was trained or taught.'
        raise SpeechreadError("invalid_request", message, "start_from")
    if not plan.voice:
        base.modalities("visual")
    if plan.phrases or plan.grammar:
        base.compiled_grammar(grammar_of(plan), "The lesson")
    return base


def recorded_part(plan: Plan, takes: Sequence[Take], present: Model | None) -> Plan:
    """The plan without what has yet to be recorded. `present` is the model that the lesson has so far."""
    material = Material.of(plan, takes)
    missing = set(material.missing_words)
    if present and material.has_free_talk:
        missing -= set(present.lexicon.words)
    if not missing:
        return plan
    if plan.grammar is not None:
        # Words cannot be cut out of a grammar's text, so the one that was last trained stays.
        return msgspec.structs.replace(plan, grammar=present.grammar) if present and present.grammar else plan
    phrases = [line.shown for line in script(plan) if missing.isdisjoint(line.text.split())]
    return msgspec.structs.replace(plan, phrases=phrases or plan.phrases)
