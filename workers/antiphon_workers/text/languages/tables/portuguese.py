"""Portuguese."""

from antiphon_workers.text.languages.grammar import Grammar, marks, nouns
from antiphon_workers.text.spans.writing import DOT, Cues

_NO_NOUN = (
    r"(?:[aào]s?|aos?|d[eao]s?|e|é|ou|em|n[ao]s?|com|sem|por|para|pel[ao]s?|que|se|foi|era|está|mais"
    r"|menos|até|após|antes|depois|mas|agora|ainda|cada|uma|sua|suas|já|chega|fica)\b"
)
_FEMININE = (
    r"(?!(?:dias?|mapas?|\w*(?:gram|blem|stem|diom|lim)as?|temas?|planetas?|\w+istas?)\b)"
    r"(?:\w+(?:as?|ãs?|dades?|[çs](?:ão|ões)|age(?:m|ns))|vez(?:es)?|mulher(?:es)?|flor(?:es)?"
    r"|(?:noite|tarde|parte|classe|chave|fonte|foto|moto|rede|lei|suíte)s?|reuni(?:ão|ões))\b(?!-hora)"
    r"(?<!-hora)"
)

GRAMMAR = Grammar(
    cues=Cues(
        code=r"código(?: postal)?|cep|cpf|cnpj|nif|pin|senha|ramal|extensão|referência|localizador"
        r"|dígitos|protocolo|placa|iban|bic|telefone|tel|celular|telemóvel|ligue para(?: o)?"
        r"|termina(?:d[ao])? (?:em|com)(?! (?:19|20)\d\d)|(?:cartão|conta)\b[^.]{0,30} "
        r"(?:termina\w* em|final)"
        r"|(?:seu|teu|meu) número",
        numbered=r"pedido|encomenda|fatura|conta|cartão|reserva|apólice|cliente|rastreio|série"
        r"|confirmação|bilhete|agência",
        number=r"número|n\.?[º°]",
        link=r"é(?: o)?|são|era|será",
        amount=r"total|valor|saldo|preço|quantia",
        currency=r"rea(?:l|is)|dólar(?:es)?|euros?",
        phone=r"(?:lig[ua]|contac?t|telef)\w*|whatsapp|linha|fax",
        range=r"de|entre|páginas",
        date=r"em|dia|até|desde|data",
        time=r"às",
        counted=rf"(?!{_NO_NOUN})\p{{Ll}}{{2,}}+(?<=s)",
    ),
    cardinals=(
        (r"(?i)\b(?:às?|das?) #1? (?!\w+s\b)", "cardinal-feminine"),  # "às 2"
        (
            r"\b(?i:opção|número|linha|sala|tecla|página|tecle|digite) #"
            rf"|#1? {_NO_NOUN}|# \w++(?<!s)",
            "numbering",
        ),
        (rf"#1? {_FEMININE}", "cardinal-feminine"),
    ),
    ordinals=((r"#\.?ª|\b[Aa] # ", "ordinal-feminine"), (r"#", "ordinal-masculine")),
    ordinal=r"(?P<digits>\d{1,4})(?P<mark>\.?[ºª]|\.°|°(?= (?:andar|lugar|ano|dia"
    r"|grau|piso|turno)))",
    day_marks=r"\.?[º°]",
    first_day="primeiro",
    on_the_hour="{hours}",
    past_the_hour="{hour} e {minute}",
    hour_suffix=r" ?(?:h|hs|horas?)\b",
    before_cents="e",
    cents=("centavo", "centavos"),
    euro_cents=("cêntimo", "cêntimos"),
    always_cents=True,
    of=(("", "de "),),
    scales=nouns("k mil|M milhão milhões|mi milhão milhões|bi bilhão bilhões|tri trilhão trilhões"),
    halves=((rf"^# (?:{_NO_NOUN}|$)", "um meio"), (rf"# {_FEMININE}", "meia"), ("#", "meio")),
    parts=nouns(
        "3 terço terços|4 quarto quartos|5 quinto quintos|6 sexto sextos"
        "|8 oitavo oitavos|10 décimo décimos"
    ),
    marks=marks("ponto|vírgula|arroba|hífen|sublinhado|dois pontos|versão|ramal"),
    letters={"A": "á", "E": "é", "O": "ó"},
    abbreviations={
        r"Sr\.(?= \p{Lu})": "senhor",
        r"Sra\.(?= \p{Lu})": "senhora",
        r"(?<=\d)x(?= \p{Ll})": "vezes",
        r"Dr\.(?= \p{Lu})": "doutor",
        r"Dra\.(?= \p{Lu})": "doutora",
        r"Av\.(?= )": "avenida",
        r"(?i:n\.?[º°])": "número",
        r"(?i:tel)\.(?=:? [\d+(])": "telefone",
        rf"aprox(?=\.){DOT}": "aproximadamente",
    },
)
