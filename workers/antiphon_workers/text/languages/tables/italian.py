"""Italian."""

from antiphon_workers.text.languages.grammar import Grammar, marks, nouns
from antiphon_workers.text.spans.writing import DOT, Cues

_NO_NOUN = (
    r"(?:a|ad|al\w{0,2}|di|de[il]\w{0,2}|da|dal\w{0,2}|il|lo|la|le|i|gli|e|ed|è|o|in|nel\w{0,2}|con|su"
    r"|sul\w{0,2}|per|tra|fra|che|se|si|non|più|meno|ha|era|sono|oggi|adesso|senza|oppure|poi|ma)\b"
)
_LABEL = r"(?i:opzione|numero|linea|binario|tasto|pagina|sala|prem[ai]|premere|digit[ai]|digitare)"
_FEMININE = (
    r"(?!(?:\w*(?:gramm|blem|stem|lim)a|tema|giga|mega)\b)"
    r"(?:\w+(?:a|tà|[zs]ione)|notte|parte|classe|chiave|foto|auto|moto|mail|email)\b(?<!wattora)"
)

GRAMMAR = Grammar(
    cues=Cues(
        code=r"codice(?: postale| fiscale)?|cap|pin|password|interno|riferimento|cifre"
        r"|targa|iban|bic"
        r"|telefono|tel|cellulare|chiam(?:i|a|are) il|(?:termina|finisce|terminante) (?:con|per|in)"
        r"|(?:suo|tuo|mio) numero",
        numbered=r"ordine|fattura|conto|carta|prenotazione|pratica|polizza|cliente|spedizione|serie"
        r"|conferma|biglietto",
        number=r"numero|n\.?[º°]?",
        link=r"è(?: il)?|sono|era|sarà",
        amount=r"totale|importo|saldo|prezzo|somma",
        currency=r"dollar[oi]|euro",
        phone=r"(?:chiam|contatt|telefon)\w+|numero verde|fax",
        range=r"da|tra|fra|pagine",
        date=r"il|del|dal|al|data|giorno",
        time=r"d?alle|ore",
        counted=rf"(?!{_NO_NOUN}|\w+(?:isce|ene|ede|ade)\b)\p{{Ll}}{{2,}}+(?<=[ie]|euro)",
    ),
    cardinals=(
        (r"(?i)\b(?:al|dal|del)?l'#1 ", "cardinal-feminine"),  # "all'1"
        (
            rf"\b{_LABEL} #|#1? (?:{_NO_NOUN}|\p{{Lu}}|$)|# |#1 (?:s[^aeiou]|z|gn"
            r"|ps)\w*[oe]\b(?<!ione)",
            "numbering",
        ),
        (rf"#1 (?=[aeiou]){_FEMININE}", "=un'"),
        (rf"#1 {_FEMININE}", "cardinal-feminine"),
        (r"#", "cardinal-masculine"),
    ),
    ordinals=((r"#(?:ª|a)|\b[Ll]a # ", "ordinal-feminine"), (r"#", "ordinal-masculine")),
    # The sign of degrees usually stands for the ordinal's.
    ordinal=rf"(?P<digits>\d{{1,4}})(?P<mark>[ºª]|°(?= (?!{_NO_NOUN}|grad|sotto|sopra|circa"
    rf"|domani)\p{{Ll}})"
    r"|(?<=\b(?i:il|al|del|nel|dal) \d+)°(?![CF]))",
    day_marks=r"[º°]",
    first_day="primo",
    on_the_hour="{hour}",
    past_the_hour="{hour} e {minute}",
    hour_suffix=r" ?h\b",
    before_cents="e",
    cents=("centesimo", "centesimi"),
    of=(("", "di "),),
    scales=nouns("k mila|M milione milioni|mln milione milioni|mld miliardo miliardi"),
    halves=((rf"^# (?:{_NO_NOUN}|$)", "un mezzo"), (rf"# {_FEMININE}", "mezza"), ("#", "mezzo")),
    parts=nouns(
        "3 terzo terzi|4 quarto quarti|5 quinto quinti|6 sesto sesti|8 ottavo ottavi"
        "|10 decimo decimi"
    ),
    marks=marks("punto|virgola|chiocciola|trattino|trattino basso|due punti|versione|interno"),
    abbreviations={
        r"Sig\.ra(?= \p{Lu})": "signora",
        r"Sig\.(?= \p{Lu})": "signor",
        r"(?<=\d )mln\b": "milioni",
        r"(?<=\d )mld\b": "miliardi",
        r"Dott\.ssa(?= \p{Lu})": "dottoressa",
        r"Dott\.(?= \p{Lu})": "dottor",
        r"(?i:n\.?[º°]|n\.(?= ?\d))": "numero",
        r"(?i:tel)\.(?=:? [\d+(])": "telefono",
        rf"ecc(?=\.){DOT}": "eccetera",
    },
)
