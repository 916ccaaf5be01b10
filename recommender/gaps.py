"""A segmentation is a word with marks in the gaps between its letters, such as `dans_e+kunst`."""

import regex


def letters_of(word: str) -> list[str]:
    """A letter keeps its accents and vowel signs."""
    return regex.findall(r"\X", word)


def marks_in(answer: str, word: str) -> list[str] | None:
    """What stands before each letter, and at the end. None unless the answer is the word plus marks."""
    marks, at = [], 0
    for letter in letters_of(word):
        if (found := answer.find(letter, at)) < 0:
            return None
        marks.append(answer[at:found])
        at = found + len(letter)
    marks.append(answer[at:])
    return None if any(character.isalnum() for mark in marks for character in mark) else marks
