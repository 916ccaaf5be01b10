"""Made-up support tickets, model-labelled."""

from itertools import cycle

LABELS = ["Billing", "Delivery", "Account"]

_TEXTS = {
    "Billing": [
        "I was charged twice for my subscription this month.",
        "Where can I download last month's invoice?",
        "The amount on my bill is higher than the price you quoted.",
        "Please refund the fee that you took from my card.",
        "My payment was declined although the card is valid.",
        "Can I pay by bank transfer in place of a credit card?",
        "The receipt shows the wrong rate of tax.",
        "Why did the monthly price go up without notice?",
    ],
    "Delivery": [
        "My parcel has not arrived after two weeks.",
        "The courier left the box outside in the rain.",
        "Tracking says delivered but there is nothing at my door.",
        "Can you ship my order to another address?",
        "The package came with a crushed corner.",
        "When will my order leave the warehouse?",
        "The driver never rang the bell.",
        "Is next-day shipping available to the islands?",
    ],
    "Account": [
        "I forgot my password and the reset link does not work.",
        "How do I change the email address on my profile?",
        "Please delete my account and all my data.",
        "The login page says that my user name is unknown.",
        "I no longer receive the two-factor code.",
        "Someone else seems to have signed in as me.",
        "Can I merge two profiles into one?",
        "My profile picture will not update.",
    ],
}

TICKETS = [(_TEXTS[label][i], label) for i in range(8) for label in LABELS]
UNSEEN = [
    ("You billed my card two times.", "Billing"),
    ("The parcel is still not here.", "Delivery"),
    ("I cannot log in with my password.", "Account"),
]
MIXED = "The courier wanted a payment for my login."


def disguised(examples):
    """The same examples under labels whose names say nothing, so that only learning can get them right."""
    return [(text, f"K{LABELS.index(label)}") for text, label in examples]


def many(count):
    """Distinct tickets, each a known one about some order."""
    return [(f"Order {1000 + 7 * n}: {text}", label) for n, (text, label) in zip(range(count), cycle(TICKETS))]
