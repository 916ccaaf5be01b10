"""A segmentation is a word with marks in the gaps between its letters, such as `dans_e+kunst`."""

import regex


def letters_of(word: str) -> list[str]:
    """Return a word's letters, each with its accents and vowel signs."""
    return regex.findall(r"\X", word)


def marks_in(answer: str, word: str) -> list[str] | None:
    """Return the mark before each letter and at the end, or None if the answer is not the word plus marks."""
    marks, at = [], 0
    for letter in letters_of(word):
        if (found := answer.find(letter, at)) < 0:
            return None
        marks.append(answer[at:found])
        at = found + len(letter)
    marks.append(answer[at:])
    return None if any(character.isalnum() for mark in marks for character in mark) else marks
