"""One table for each language but English. No native speaker has checked them."""

from antiphon_workers.text.languages.tables import french, german, italian, portuguese, spanish

GRAMMARS = {
    "de": german.GRAMMAR,
    "es": spanish.GRAMMAR,
    "fr": french.GRAMMAR,
    "it": italian.GRAMMAR,
    "pt": portuguese.GRAMMAR,
}
