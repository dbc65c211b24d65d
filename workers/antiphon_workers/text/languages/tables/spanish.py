"""Spanish."""

from antiphon_workers.text.languages.grammar import Grammar, marks, nouns
from antiphon_workers.text.spans.writing import DOT, Cues

_NO_NOUN = (
    r"(?:a|al|de|del|el|la|las|los|les?|y|e|o|u|en|con|sin|por|para|que|si|es|era|son|está|fue|se|su"
    r"|sus|más|menos|entre|hasta|desde|sobre|tras|antes|después|pues|nos|no|ya|ahora|hoy|ayer|como"
    r"|cuando|pero|ha|hay|tiene|aquí|cada|una?|unos|unas|solo|también|lunes|martes|jueves)\b"
)
_LABEL = (
    r"(?i:opción|número|línea|puerta|sala|tecla|página|paso|pulse|marque|presione|oprima|el|del|al)"
)
_FEMININE = (
    r"(?!(?:días?|mapas?|\w*(?:gram|blem|stem|diom|lim)as?|temas?|planetas?|águila|hacha|aula|área|arma|av[ií]on\w*|camion\w*"
    r"|camión|avión|\w*illon\w*|\w+istas?)\b)(?:\w+(?:as?|[dt]ad(?:es)?|[csx]i[oó]n(?:es)?|tud(?:es)?)"
    r"|vez|veces|(?:noche|tarde|parte|calle|clase|llave|fuente|foto|moto|mano|base|suite)s?"
    r"|(?:mujer|red|flor|ley|reunion|region|orden|imagen|sucursal|señal)(?:es)?|reunión|región)\b"
)

GRAMMAR = Grammar(
    cues=Cues(
        code=r"código(?: postal)?|clave|pin|contraseña|extensión|ext|referencia|localizador|dígitos"
        r"|matrícula|iban|bic|dni|nif|id|teléfono|tel|móvil|celular|(?:llame|llama|llámenos) al"
        r"|(?:termina|acaba)(?:d[ao])? en(?! (?:19|20)\d\d)|(?:tarjeta|cuenta)\b[^.]{0,30} en"
        r"(?<=(?:termin|acab)\w+ en)|(?:su|tu|mi) número",
        numbered=r"pedido|orden|factura|cuenta|tarjeta|reserva|póliza|expediente|cliente|seguimiento"
        r"|serie|confirmación|billete|folio",
        number=r"número|núm|n\.?[º°]",
        link=r"es(?: el| la)?|son|era|será",
        amount=r"total|importe|saldo|precio|monto|cantidad",
        currency=r"pesos?(?: \w+[ai]nos?)?|dólar(?:es)?|euros?|soles",
        phone=r"(?:ll[aá]m|cont[aá]ct|marqu|tel[eé]f)\w+|whatsapp|fax",
        range=r"de|entre|páginas|edades",
        date=r"el|del|al|día|fecha|vence",
        time=r"a las?",
        counted=rf"(?!{_NO_NOUN})\p{{Ll}}{{2,}}+(?<=s)",
    ),
    cardinals=(
        (r"(?i)\bl[ao]s? #1? (?!\w+s\b)(?<!los #1? )", "cardinal-feminine"),  # "a la 1"
        (rf"\b{_LABEL} #1? (?!\w+s\b)|#1? (?:{_NO_NOUN}|\p{{Lu}}|$)|# \w++(?<![sl])", "numbering"),
        (rf"#1? {_FEMININE}", "cardinal-feminine"),
        (r"#", "cardinal-masculine"),
    ),
    ordinals=(
        (r"#\.?(?:ª|[rdtv]?a)|\b[Ll]a # ", "ordinal-feminine"),
        (rf"#\.?er|#\S* (?!{_NO_NOUN})\p{{Ll}}", "ordinal-masculine-adjective"),
        (r"#", "ordinal-masculine"),
    ),
    ordinal=r"(?P<digits>\d{1,4})(?P<mark>\.?[ºª]|\.?(?:er|r[oa]|d[oa]|t[oa]|v[oa])\b"
    r"|\.°|°(?= (?:piso|grado|lugar|puesto|año|curso|aniversario)))",
    day_marks=r"\.?[º°]|ro",
    first_day="primero",
    on_the_hour="{hour}",
    past_the_hour="{hour} y {minute}",
    hour_suffix=r" ?(?:h|hs|hrs)\b",
    before_cents="con",
    cents=("centavo", "centavos"),
    euro_cents=("céntimo", "céntimos"),
    of=(("", "de "),),
    scales=nouns("k mil|M millón millones|bill billón billones"),
    halves=((rf"^# (?:{_NO_NOUN}|$)", "un medio"), (rf"# {_FEMININE}", "media"), ("#", "medio")),
    parts=nouns(
        "3 tercio tercios|4 cuarto cuartos|5 quinto quintos|6 sexto sextos"
        "|8 octavo octavos|10 décimo décimos"
    ),
    marks=marks("punto|coma|arroba|guion|guion bajo|dos puntos|versión|extensión"),
    letters={"Y": "i griega"},
    abbreviations={
        r"Sr\.(?= \p{Lu})": "señor",
        r"Sra\.(?= \p{Lu})": "señora",
        r"Srta\.(?= \p{Lu})": "señorita",
        r"Dr\.(?= \p{Lu})": "doctor",
        r"Dra\.(?= \p{Lu})": "doctora",
        rf"Ud(?=\.){DOT}": "usted",
        r"Av(?:da)?\.(?= )": "avenida",
        r"(?i:n\.?[º°]|núm\.)": "número",
        r"No\.(?= ?\d)": "número",
        r"c/(?= ?\d)": "cada",
        r"(?i:ext)\.(?= ?\d)": "extensión",
        r"(?i:tel)\.(?=:? [\d+(])": "teléfono",
        rf"aprox(?=\.){DOT}": "aproximadamente",
    },
)
