"""What English abbreviations stand for, and the words that are evidence of a reading."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# The calendar module's names follow the locale.
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)

# Written with a full stop. Titles are expanded before a name, and the others anywhere.
TITLES = {
    **{"Mr": "Mister", "Mrs": "Missus", "Ms": "Miz", "Dr": "Doctor", "Prof": "Professor"},
    **{"St": "Saint", "Mt": "Mount", "Ft": "Fort", "Rev": "Reverend", "Hon": "Honorable"},
    **{"Gov": "Governor", "Sen": "Senator", "Rep": "Representative", "Pres": "President"},
    **{"Gen": "General", "Col": "Colonel", "Capt": "Captain", "Lt": "Lieutenant"},
    **{"Maj": "Major", "Sgt": "Sergeant"},
}
# These are also expanded with no full stop, in an address.
STREETS = {
    **{"St": "Street", "Dr": "Drive", "Ave": "Avenue", "Blvd": "Boulevard", "Rd": "Road"},
    **{"Ln": "Lane", "Hwy": "Highway", "Pkwy": "Parkway", "Ct": "Court", "Sq": "Square"},
    **{"Expy": "Expressway", "Fwy": "Freeway", "Tpke": "Turnpike", "Pl": "Place"},
    **{"Ter": "Terrace", "Cir": "Circle", "Trl": "Trail", "Cres": "Crescent", "Plz": "Plaza"},
}
ABBREVIATIONS = {
    **STREETS,
    **{"Apt": "Apartment", "Jr": "Junior", "Sr": "Senior"},
    **{"Inc": "Incorporated", "Ltd": "Limited", "Co": "Company", "Corp": "Corporation"},
    **{"Dept": "Department", "e.g": "for example", "i.e": "that is", "etc": "et cetera"},
    **{"vs": "versus", "approx": "approximately", "Tue": "Tuesday", "Tues": "Tuesday"},
    **{"Mon": "Monday", "Wed": "Wednesday", "Thu": "Thursday", "Thurs": "Thursday"},
    **{"Fri": "Friday", "Bros": "Brothers", "Assn": "Association", "Univ": "University"},
    **{
        "ea": "each",
        "incl": "including",
        "excl": "excluding",
        "misc": "miscellaneous",
        "bal": "balance",
    },
    **{"Bal": "Balance", "Approx": "Approximately"},
}
# These are no words, so they need no full stop, and may have any letter case.
CLIPPED = {
    **{
        "acct": "account",
        "accts": "accounts",
        "amt": "amount",
        "pmt": "payment",
        "qty": "quantity",
    },
    **{"pymt": "payment", "txn": "transaction", "txns": "transactions", "stmt": "statement"},
    **{"xfer": "transfer", "appt": "appointment", "appts": "appointments", "attn": "attention"},
    **{"bldg": "building", "dept": "department", "govt": "government", "mgr": "manager"},
    **{"approx": "approximately", "avg": "average", "addr": "address", "blvd": "boulevard"},
    **{"pkwy": "parkway", "hwy": "highway", "chkg": "checking", "svgs": "savings"},
}
# Expanded before a number.
LABELS = {"no": "number", "fig": "figure", "vol": "volume", "ext": "extension", "p": "page"}
LABELS |= {"pp": "pages", "ch": "chapter", "nos": "numbers", "inv": "invoice", "exp": "expires"}
# And these even with no full stop.
PLAIN_LABELS = {"apt": "apartment", "ste": "suite", "rm": "room", "fl": "floor", "ext": "extension"}
PLAIN_LABELS |= {"ref": "reference", "tel": "telephone", "rte": "route", "bal": "balance"}

# A Roman numeral after one of these is an ordinal.
REGNAL_NAMES = frozenset(
    {"Alexander", "Benedict", "Catherine", "Charles", "Edward", "Elizabeth", "George", "Henry"}
    | {"James", "John", "Leo", "Louis", "Nicholas", "Paul", "Philip", "Pius", "Richard", "William"}
)

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

# The postal codes of the United States. "DC" is said as letters.
_STATES = """
    AL:Alabama AK:Alaska AZ:Arizona AR:Arkansas CA:California CO:Colorado CT:Connecticut DE:Delaware
    FL:Florida GA:Georgia HI:Hawaii ID:Idaho IL:Illinois IN:Indiana IA:Iowa KS:Kansas KY:Kentucky
    LA:Louisiana ME:Maine MD:Maryland MA:Massachusetts MI:Michigan MN:Minnesota MS:Mississippi
    MO:Missouri MT:Montana NE:Nebraska NV:Nevada NH:New_Hampshire NJ:New_Jersey NM:New_Mexico
    NY:New_York NC:North_Carolina ND:North_Dakota OH:Ohio OK:Oklahoma OR:Oregon PA:Pennsylvania
    PR:Puerto_Rico RI:Rhode_Island SC:South_Carolina SD:South_Dakota TN:Tennessee TX:Texas UT:Utah
    VT:Vermont VA:Virginia WA:Washington WV:West_Virginia WI:Wisconsin WY:Wyoming
"""
STATES = {entry[:2]: entry[3:].replace("_", " ") for entry in _STATES.split()}

# A single letter after one of these is a label, and neither an initial nor the article.
LETTERED = _set(
    """
    aisle annex answer apartment appendix area bay block building category choice class column
    concourse door entrance exhibit exit figure flat floor form gate grade group hall hepatitis item
    letter level line lot model option part phase pier plan platform press room route row schedule
    seat section series side size stage step suite table terminal tier tower track type unit version
    vitamin ward wing zone
    """
)
# These have identifiers.
NUMBERED = _set(
    """
    account acct booking card case cell check claim confirmation fax flight group id invoice licence
    license member membership mobile order passport phone policy prescription receipt ref reference
    reservation routing rx serial shipment telephone ticket tracking transaction voucher
    """
)
# These often open a sentence, and are seldom a surname.
OPENING_WORDS = _set(
    """
    A After Also An And Are As At Before But Call Can Do Does Enter For Go He Here How I If In Is It
    My Next No Now On Or Otherwise Our Please Press Say She Take Thank Thanks That The Then There
    These They This Those We What When Where Which Who Why Yes You Your
    """
)
