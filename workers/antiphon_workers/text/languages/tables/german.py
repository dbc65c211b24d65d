"""German."""

from antiphon_workers.text.languages.grammar import Grammar, marks, nouns
from antiphon_workers.text.spans.writing import DOT, Cues

_FEMININE = (
    r"(?=\p{Lu})(?i:\w*(?:ung|heit|keit|schaft|ion|tät|nacht|person|zahl|uhrzeit|mail|nachricht|frau"
    r"|stadt|fahrt|tür|antwort|datei|\bm(?:io|rd|in)|\bstd|[^e]e)(?<!byte|(?<!se)kunde|name|ende|gebäude|käse|tage|monate|jahre|punkte))\b"
)
_MASCULINE = (
    r"(?=\p{Lu})(?i:\w*(?:tag|monat|euro|dollar|cent|franken|meter|liter|punkt|platz|termin"
    r"|artikel|anruf|gast|brief|auftrag|vertrag|gutschein))\b"
)
_ADJECTIVE = r"(?:neu|weiter|offen|groß|klein|ganz|frei|verpasst|ungelesen|\p{Ll}+(?:ig|lich|los))"
_DATIVE = r"\b(?i:in|an|mit|nach|vor|seit|von|bei|zu|ab|aus|unter)"
_DAYS = r"(?:Montag|Dienstag|Mittwoch|Donnerstag|Freitag|Samstag|Sonntag)"
# A sentence may end in a number, and then one of these often follows.
_OPENING = (
    r"(?:Der|Die|Das|Den|Dem|Eine?|Ich|Sie|Wir|Er|Es|Ihre?|Für|Um|Wenn|Dann|Danach|Bitte|Und|Oder|Aber"
    r"|Danke|Vielen|Mit|Bei|In|Im|Am|Zu[mr]?|Wie|Was|Drücken|Möchten|Haben|Ist|Dort|So|Bis)\b"
)
_MORE = r"(?:[-–]| (?:bis|und|oder)(?: zum)? )\d\d?\."

GRAMMAR = Grammar(
    cues=Cues(
        code=r"\w*code|pin|tan|passwort|kennwort|durchwahl|referenz|ziffern|kennzeichen|iban|bic|plz"
        r"|postleitzahl|telefon|tel|\w{3,}(?:nummer|-?nr)|endet auf|endet mit|endung|endziffern"
        r"|(?:ihre|deine|meine) nummer",
        numbered=r"bestellung|auftrag|rechnung|konto|karte|buchung|vertrag|sendung|ticket",
        number=r"nummer|nr",
        link=r"(?:ist|lautet)(?: die)?|sind|lauten|war",
        amount=r"summe|betrag|kontostand|preis",
        currency=r"Dollar|Euro|Franken",
        phone=r"ruf\w*|wählen|erreich\w+|hotline|fax",
        range=r"von|zwischen|seiten",
        date=rf"am|vom|zum|den|dem|der|ab|bis|seit|datum:?|{_DAYS},?",
        year=r"jahre?s?|seit|bis|von|ab|vor|nach|anno|geboren|sommer|winter|herbst|frühjahr|ende|anfang"
        r"|mitte|baujahr|war|wurde|ist|er|sie|ich",
        time=r"um|gegen",
        counted=r"\p{Lu}\p{Ll}{2,}+(?<=e|en|er|ln|s|Euro|Dollar|Stück|Prozent)",
    ),
    cardinals=(
        # An adjective's ending shows the gender and the case: "1 neue Nachricht".
        (rf"#1 {_ADJECTIVE}e$", "cardinal-feminine"),
        (rf"(?<!{_DATIVE} )#1 {_ADJECTIVE}en$", "cardinal-n"),
        (rf"#1 {_ADJECTIVE}e[rs]$", "cardinal-masculine"),
        (
            r"\b(?i:die|nummer|taste|gleis|zimmer|seite|option|linie|schritt|raum|platz) #"
            r"|#1? (?!\p{Lu})|# ",
            "numbering",
        ),
        (rf"{_DATIVE} #1 {_FEMININE}", "cardinal-r"),
        (rf"#1 {_FEMININE}", "cardinal-feminine"),
        (rf"{_DATIVE} #1 (?!Uhr\b)", "cardinal-m"),
        (
            r"\b(?i:(?:für|um|ohne|durch|gegen) |(?:ha(?:ben?|s?t)|(?:kost|dau|brauch"
            r"|erhalt|benötig|buch"
            rf"|bestell|bekomm)\p{{Ll}}+|gibt)\b[^.]*)#1 {_MASCULINE}",
            "cardinal-n",
        ),
        (r"#", "cardinal-masculine"),
    ),
    ordinals=(
        (
            rf"(?:\b(?i:am|im|vom|zum|zur|beim|den|dem|des|ab|seit|bis|\w*[mi]ein(?:em|en|es)|ihre[mns]"
            rf"|(?:am|ab|vom|bis) {_DAYS},?)|(?:{_DATIVE}|\bauf) (?:der|ihrer|einer))"
            r" (?:\d\d?\.(?:[-–]| (?:bis|und|oder) ))?#",
            "ordinal-n",
        ),
        (
            r"\b(?i:der|die|das|eine|ihre|seine|meine|jede[rs]?) (?:\d\d?\.(?:[-–]| \w+ ))?#",
            "ordinal",
        ),
        (rf"#\. {_FEMININE}|# $", "ordinal"),
        (r"#", "ordinal-r"),
    ),
    ordinal=rf"(?P<digits>\d{{1,3}})(?P<mark>\.(?={_MORE})|(?<=\b(?i:am|im|vom|zum|zur|beim|dem"
    r"|des) \d+|\d\.[-–]\d+)"
    rf"(?:(?=\.(?:\W*$| {_OPENING}))|\.(?!\d))"
    r"|(?<=\b(?i:der|die|das|den|ihre?[mnrs]?|[sm]?eine?[mnrs]?|jede[mnrs]?) \d+)\.(?= "
    rf"(?!{_OPENING})\p{{L}})"
    r"|\.(?= (?:Stock|Etage|Klasse|Platz|Quartal|OG|Jahrhundert|Auflage|Mal)\b))",
    day_marks=r"\.",
    first_day="",
    year_form="numbering-year",
    hour_form="cardinal-masculine",
    on_the_hour="{hour} Uhr",
    past_the_hour="{hour} Uhr {minute}",
    hour_suffix=r" ?(?:Uhr|h)\b",
    before_cents="",
    cents=("Cent", "Cent"),
    scales=nouns(
        "k tausend|Tsd tausend|M Million Millionen|Mio Million Millionen|Mrd Milliarde Milliarden"
    ),
    halves=(
        (r"\d#|# (?!\p{Lu})", "einhalb"),
        (rf"# {_FEMININE}", "eine halbe"),
        (rf"# {_MASCULINE}", "ein halber"),
        ("#", "ein halbes"),
    ),
    parts=nouns("3 Drittel|4 Viertel|5 Fünftel|6 Sechstel|8 Achtel|10 Zehntel"),
    noun_first=False,
    decimals_by_digit=True,
    marks=marks("Punkt|Komma|at|Bindestrich|Unterstrich|Doppelpunkt|Version|Durchwahl"),
    abbreviations={
        r"(?<=\d)x(?= \p{L})": "mal",
        r"Nr\.": "Nummer",
        r"Dr\.(?= \p{Lu})": "Doktor",
        r"Str\.(?= \d)": "Straße",
        r"Tel\.(?=:? [\d+(])": "Telefon",
        r"z\. ?B\.": "zum Beispiel",
        r"d\. ?h\.": "das heißt",
        r"ca\.": "circa",
        r"bzw\.": "beziehungsweise",
        r"inkl\.": "inklusive",
        r"zzgl\.": "zuzüglich",
        rf"MwSt\b{DOT}": "Mehrwertsteuer",
        rf"usw(?=\.){DOT}": "und so weiter",
        rf"(?<=(?<![\d,.])1 )Mio\b{DOT}": "Million",
        rf"(?<=(?<![\d,.])1 )Mrd\b{DOT}": "Milliarde",
        rf"Mio\b{DOT}": "Millionen",
        rf"Mrd\b{DOT}": "Milliarden",
    },
)
