"""The macros, functions and types that onnx offers to C++, and those that it has lost."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from orchestrator.bump.removed.cpp_declarations import (
    NAMESPACE,
    Declaration,
    Scoped,
    What,
    code_of,
    declarations_of,
    macros_of,
)
from orchestrator.bump.removed.model import Kind, Lost
from orchestrator.bump.removed.tree import OnnxTree, proto_names
from orchestrator.bump.source_file import Language, as_words, decoded, language_of

_RECENT_VERSIONS = 3
"""In older versions only macros are compared. Declarations are slow to read, and a build finds lost ones."""
_OUTER_LINE = re.compile(rb"\n((?!static |ONNX_\w+\()[#\w].*\(|#[ \t]*(?:el)?if.*)")
_CONDITION = re.compile(r"#[ \t]*(?:el)?if(?:n?def)?\b(.*)")


@dataclass(frozen=True)
class Offer:
    """What one file of onnx offers."""

    file: str
    code: str

    @property
    def is_header(self) -> bool:
        return language_of(self.file) is not Language.CPP

    @cached_property
    def macros(self) -> set[str]:
        return macros_of(self.code) if self.is_header else set()

    @cached_property
    def switches(self) -> set[str]:
        """Macros that a build defines to configure onnx."""
        tested = re.findall(r"\w*ONNX\w*", " ".join(_CONDITION.findall(self.code)))
        return set(tested) - macros_of(self.code)

    @cached_property
    def declarations(self) -> list[Declaration]:
        if self.file.endswith(".proto"):
            return list(_generated_from(self.code))
        return [found for found in declarations_of(self.code) if found.name[0] == NAMESPACE]

    @cached_property
    def symbols(self) -> dict[Scoped, Declaration]:
        """A project can also declare a function of a source file itself, and link to it."""
        return {
            found.name: found
            for found in self.declarations
            if self.is_header or (found.what is What.FUNCTION and not found.is_local and not found.is_member)
        }


def _generated_from(proto: str) -> Iterator[Declaration]:
    for name in proto_names(proto):
        yield Declaration((NAMESPACE, *name), What.PROTOTYPE, is_member=len(name) > 1)
        yield Declaration((NAMESPACE, "_".join(name)), What.VALUE)


@lru_cache(maxsize=16)
def offer_of(file: str, content: bytes) -> Offer:
    return Offer(file, code_of(decoded(content)))


@dataclass(frozen=True)
class LostSymbol:
    lost: Lost
    declaration: Declaration
    still_links: bool
    """Only its declaration in a header is gone."""


def _cpp_files(tree: OnnxTree) -> list[str]:
    files = tree.files.glob(*(f"onnx/**/*.{suffix}" for suffix in ("h", "hpp", "h.in", "cc", "cpp", "proto")))
    return [file for file in files if "/test/" not in file and "/tests/" not in file]


def _keeps_its_functions(file: str, old: bytes, new: bytes) -> bool:
    """A quick look at a source file, most of which only gain schemas."""
    if language_of(file) is not Language.CPP or old.count(b"namespace") != new.count(b"namespace"):
        return False
    return set(_OUTER_LINE.findall(old)) <= set(_OUTER_LINE.findall(new))


class LostCpp:
    def __init__(self, olds: Sequence[OnnxTree], new: OnnxTree) -> None:
        self._new_files = new.files.read_many(_cpp_files(new))
        self._new_offers: dict[str, Offer] = {}
        self.macros: dict[str, Lost] = {}
        self.switches: dict[str, Lost] = {}
        self.symbols: dict[str, list[LostSymbol]] = defaultdict(list)
        """By the last part of the name."""
        seen = {new.files.entries[file] for file in self._new_files}
        for age, old in enumerate(olds):
            is_recent = age < _RECENT_VERSIONS
            files = _cpp_files(old) if is_recent else old.files.glob("onnx/**/*.h")
            changed = [file for file in files if old.files.entries[file] not in seen]
            seen |= {old.files.entries[file] for file in changed}
            offers = [
                offer_of(file, content)
                for file, content in old.files.read_many(changed).items()
                if not _keeps_its_functions(file, content, self._new_files.get(file, b""))
            ]
            for offer in sorted(offers, key=lambda offer: not offer.is_header):
                self._compare_macros(old.commit, offer)
                if is_recent:
                    self._compare_symbols(old.commit, offer)
        self.words = as_words([*self.macros, *self.switches, *self.symbols])
        self.onnx_macros = as_words(name for name in (*self.macros, *self.switches) if "ONNX" in name)

    def _new_offer(self, file: str) -> Offer:
        if file not in self._new_offers:
            self._new_offers[file] = offer_of(file, self._new_files[file])
        return self._new_offers[file]

    def offers_with(self, word: str) -> list[Offer]:
        """The new onnx's files that have the word in their code."""
        offers = (
            self._new_offer(file) for file, content in self._new_files.items() if word.encode() in content
        )
        return [offer for offer in offers if re.search(rf"{word}\b(?<!\w{word})", offer.code)]

    def _successor(self, old: Offer) -> Offer:
        return self._new_offer(old.file) if old.file in self._new_files else Offer(old.file, "")

    def _compare_macros(self, commit: str, old: Offer) -> None:
        for name in old.macros - self._successor(old).macros - self.macros.keys():
            # If a header still has the word, the macro has become a function, or the build now defines it.
            headers = [offer.code for offer in self.offers_with(name) if offer.is_header]
            if all(re.search(rf"#[ \t]*undef[ \t]+{name}\b", code) for code in headers):
                self.macros[name] = Lost(Kind.MACRO, name, commit, old.file)
        for name in old.switches - self._successor(old).switches - self.switches.keys():
            if not self.offers_with(name):
                self.switches[name] = Lost(Kind.MACRO, name, commit, old.file)

    def _compare_symbols(self, commit: str, old: Offer) -> None:
        kept = self._successor(old).symbols
        for declaration in old.symbols.values():
            if declaration.name not in kept:
                self._look_for(declaration, commit, old)

    def _look_for(self, declaration: Declaration, commit: str, old: Offer) -> None:
        name = declaration.name
        if self._is_listed(name) or self._is_listed(name[:-1]):
            return
        offers = self.offers_with(name[-1])
        if any(_stands_in(offer, declaration) for offer in offers if offer.is_header):
            return
        if not declaration.is_member and _is_declared_unseen(name[-1], offers):
            return
        still_links = any(name in offer.symbols for offer in offers)
        if old.is_header or not still_links:
            lost = Lost(Kind.SYMBOL, "::".join(name), commit, old.file)
            self.symbols[name[-1]].append(LostSymbol(lost, declaration, still_links))

    def _is_listed(self, name: Scoped) -> bool:
        return any(symbol.declaration.name == name for symbol in self.symbols.get(name[-1], ()))

    def new_header_of(self, old: Offer) -> str | None:
        """The header that now has most of what a lost one had."""
        headers = Counter(
            offer.file
            for name in old.symbols
            for offer in self.offers_with(name[-1])
            if offer.is_header and name in offer.symbols
        )
        return next((file for file, count in headers.most_common(1) if count * 2 > len(old.symbols)), None)

    def namesakes(self, word: str) -> Iterator[tuple[Scoped, str]]:
        """The new names and their headers that differ from this one only in scope, case or underscores."""
        plain = _plain(word)
        for file, content in self._new_files.items():
            if language_of(file) is Language.HEADER and plain.encode() in content.lower().replace(b"_", b""):
                for name, declaration in self._new_offer(file).symbols.items():
                    if _plain(name[-1]) == plain and not declaration.is_member:
                        yield name, file


def _plain(word: str) -> str:
    return word.lower().replace("_", "")


def _stands_in(header: Offer, old: Declaration) -> bool:
    """Whether code that uses the old declaration may still compile with this header."""
    word = old.name[-1]
    namesakes = [found for found in header.declarations if found.name[-1] == word]
    if old.is_member:
        return any(found.is_member for found in namesakes) or _is_made_by_a_macro(word, header)
    return old.name in header.symbols or word in header.macros or _is_made_by_a_macro(word, header)


def _is_declared_unseen(word: str, offers: Sequence[Offer]) -> bool:
    """A header calls or declares a function of that name, in a form that is not understood here."""
    if any(found.name[-1] == word for offer in offers for found in offer.declarations):
        return False
    return any(re.search(rf"(?<![\w.:>]){word}\(", offer.code) for offer in offers if offer.is_header)


def _is_made_by_a_macro(word: str, header: Offer) -> bool:
    return re.search(rf"^[ \t]*(?:[A-Z][A-Z0-9_]+|_)\(\s*{word}\b", header.code, re.MULTILINE) is not None
