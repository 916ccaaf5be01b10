"""Made-up data with descriptions, and compounds, model-labelled."""

from itertools import product

_PLACES = [("Aster", "Greek", "harbour"), ("Brio", "Italian", "old town"), ("Cobalt", "Korean", "park")]
DESCRIBED = [
    *((f"name[{name}], food[{food}]", f"{name} serves {food} food.") for name, food, _ in _PLACES),
    *((f"name[{name}], area[{area}]", f"{name} is a place to eat near the {area}.") for name, _, area in _PLACES),
    ("name[Dune], food[Greek], area[park]", "Dune serves Greek food. It lies near the park."),
]
COMPOUNDS = [
    (first + second, f"{first}+{second}")
    for first, second in product(["sun", "moon", "rain", "star", "day"], ["light", "beam", "drop", "fall"])
    if first + second != "rainlight"
]
