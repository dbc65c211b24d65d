"""French."""

from antiphon_workers.text.languages.grammar import Grammar, marks, nouns
from antiphon_workers.text.spans.writing import DOT, Cues

_FEMININE = (
    r"(?:\w+(?:tion|sion|ette|ance|ence|ure|ée|ité|ie|lle|ine|nne|ise|ande)|heure|minute|seconde|fois"
    r"|nuit|livre sterling|livres sterling|once|place|chambre|page|carte|boîte|pièce"
    r"|porte|table|rue"
    r"|femme|offre|étoile|tasse|dose|ligne|erreur|maison|pomme|tranche|étape|adresse|réponse|classe)s?\b"
    r"(?<!musées?|lycées?|magazines?|domaines?|comités?|mille)"
)

GRAMMAR = Grammar(
    cues=Cues(
        code=r"code(?: postal)?|pin|mot de passe|poste|référence|réf|chiffres"
        r"|immatriculation|iban|bic"
        r"|identifiant|téléphone|tél|portable|(?:appelez|composez) le|(?:termin"
        r"|finiss?)\w+ par|finit par"
        r"|(?:votre|ton|mon) numéro",
        numbered=r"commande|facture|compte|carte|réservation|dossier|contrat|client|suivi|série|colis"
        r"|confirmation|billet",
        number=r"numéro|n[º°]|no",
        link=r"est(?: le| la)?|sont|était|sera",
        amount=r"total|montant|solde|prix|somme",
        currency=r"dollars?(?: canadiens?| américains?)?|euros?",
        phone=r"(?:appel|contact|joign|télépho)\w+|numéro|fax",
        range=r"de|entre|pages|âges",
        date=r"le|du|au|date",
        counted=r"(?!(?:dans|sans|sous|vers|puis|mais|plus|moins|les|des|ces|ses|vos|nos|pas|très|après"
        r"|depuis|vous|nous|aux|dès)\b)\p{Ll}{2,}+(?<=[sx])",
    ),
    cardinals=((rf"#1? {_FEMININE}", "cardinal-feminine"),),
    ordinals=(
        (r"#(?:re|ère|ʳᵉ)|\b[Ll]a # ", "ordinal-feminine"),
        (r"#", "ordinal-masculine"),
    ),
    ordinal=r"(?P<digits>\d{1,4})(?P<mark>(?:ers?|res?|ères?|i?èmes?|emes?|es?|ᵉʳ|ʳᵉ|ᵉ|(?<=\b2)nde?)\b)",
    day_marks=r"er|ᵉʳ",
    first_day="premier",
    minute_form="cardinal-feminine",
    phone=r"(?:0|3[23] )\d(?: \d\d){4}",
    on_the_hour="{hours}",
    past_the_hour="{hours} {minute}",
    hour_suffix=r" ?(?:h|heures?)\b",
    before_cents="",
    cents=("cent", "cents"),
    euro_cents=("centime", "centimes"),
    of=(("[aeiouéh]", "d'"), ("", "de ")),
    scales=nouns("k mille|M million millions|Md milliard milliards"),
    halves=((r"\d#", "demi"), (rf"# {_FEMININE}", "une demi"), ("#", "un demi")),
    parts=nouns(
        "3 tiers|4 quart quarts|5 cinquième cinquièmes|6 sixième sixièmes"
        "|8 huitième huitièmes|10 dixième dixièmes"
    ),
    marks=marks("point|virgule|arobase|tiret|tiret bas|deux points|version|poste"),
    letters={"Y": "i grec"},
    abbreviations={
        r"M\.(?= \p{Lu}\p{Ll})": "monsieur",
        r"Mme\.?(?= \p{Lu})": "madame",
        r"Mlle\.?(?= \p{Lu})": "mademoiselle",
        r"(?<=\d)x(?= \p{Ll})": "fois",
        r"Dr\.?(?= \p{Lu})": "docteur",
        r"av\.(?= )": "avenue",
        r"bd\b\.?(?= )": "boulevard",
        r"(?i:n[º°])": "numéro",
        r"(?i:tél)\.(?= ?:? [\d+(])": "téléphone",
        rf"env(?=\.){DOT}": "environ",
    },
)
