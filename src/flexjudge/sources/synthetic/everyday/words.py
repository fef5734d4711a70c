"""The things and properties that everyday scenes are made of."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Thing:
    name: str
    plural: str
    family: str
    clue: str
    """Says what it is without naming it."""

    @property
    def one(self) -> str:
        return f"{'an' if self.name[0] in 'aeiou' else 'a'} {self.name}"


_FAMILIES = {
    "animal": {
        "dog": "a pet that barks and wags its tail",
        "cat": "a pet that purrs and meows",
        "cow": "a farm animal that moos",
        "pig": "a pink farm animal that oinks",
        "horse": "an animal with a mane and a saddle",
        "duck": "a bird that quacks on a pond",
        "elephant": "a huge gray animal with a trunk and tusks",
        "giraffe": "a spotted animal with a very long neck",
        "zebra": "an African animal with black and white stripes",
        "rabbit": "a furry animal with long ears that hops",
        "lion": "a big animal with a mane that roars",
        "bee": "an insect that buzzes and makes honey",
        "spider": "an animal with eight legs in a web",
        "owl": "a night bird that hoots",
        "frog": "a green animal that croaks and jumps",
        "snake": "a long reptile that hisses and slithers",
    },
    "vehicle": {
        "car": "a sedan with four wheels",
        "train": "a locomotive on the railway",
        "boat": "a small vessel with sails and oars",
        "plane": "a jet with wings at the airport",
        "bicycle": "two wheels with pedals and a handlebar",
        "truck": "a heavy lorry that hauls cargo",
        "tractor": "a farm machine that pulls a plow",
        "rocket": "a spacecraft on its launch pad",
    },
    "food": {
        "cake": "a birthday dessert with icing",
        "pizza": "a baked Italian crust with mozzarella and pepperoni",
        "egg": "a yolk in a shell, laid by a hen",
        "cookie": "a small biscuit with chocolate chips",
        "burger": "a beef patty in a bun",
        "grape": "a small fruit from a vineyard",
        "coconut": "a hard hairy fruit from a palm",
        "peanut": "a salted snack in a shell",
        "pumpkin": "a big squash carved for Halloween",
        "noodle": "a long strand of ramen",
        "donut": "a fried sweet ring with a glaze",
        "olive": "a small Greek fruit that is pressed for oil",
    },
    "object": {
        "chair": "a seat with four legs and a back",
        "bed": "a mattress with pillows and a blanket",
        "lamp": "a bulb under a shade",
        "clock": "a dial with hands that tell the time",
        "book": "a novel with many pages",
        "cup": "a mug for tea",
        "spoon": "a utensil for eating soup",
        "key": "a piece of metal that opens a lock",
        "umbrella": "a canopy that you hold in the rain",
        "phone": "a mobile device for making calls",
        "camera": "a device with a lens and a shutter",
        "candle": "a stick of wax with a burning wick",
        "bottle": "a glass container with a cork",
        "ball": "a round toy that you kick or throw",
        "pencil": "a stick of graphite for writing",
        "hammer": "a tool for driving nails",
        "guitar": "an instrument with six strings",
        "piano": "a grand instrument with a keyboard",
        "drum": "an instrument that you beat with sticks",
        "mirror": "a glass that shows your reflection",
        "ladder": "a set of rungs for climbing",
        "basket": "a woven wicker container",
    },
    "clothing": {
        "hat": "something with a brim, worn on the head",
        "shoe": "footwear with laces and a sole",
        "glove": "something worn on the hand in winter",
        "shirt": "a top with sleeves, buttons and a collar",
        "coat": "a long warm jacket",
        "belt": "a leather strap with a buckle",
        "ring": "jewelry for a finger",
        "sock": "something knitted, worn on the foot",
    },
    "landmark": {
        "tree": "a tall oak with branches and leaves",
        "flower": "a blossom with petals",
        "house": "a home with a roof and a chimney",
        "bridge": "a span that carries a road over water",
        "mountain": "a high snowy peak",
        "tent": "a canvas shelter for camping",
        "castle": "a medieval fortress with a moat",
        "cloud": "a white puff in the sky",
    },
}
THINGS = [Thing(name, f"{name}s", family, clue) for family, clues in _FAMILIES.items() for name, clue in clues.items()]

COLORS = ("red", "blue", "green", "yellow", "purple", "black", "white", "brown", "pink", "gray")
NUMBERS = ("one", "two", "three", "four", "five", "six")
SHAPES = ("circle", "square", "triangle", "star", "oval", "heart", "diamond")
MATERIALS = ("wood", "metal", "glass", "plastic", "paper", "stone", "rubber", "wool")
SIZES = ("small", "large", "long", "short", "thin", "wide")
STATES = ("new", "old", "wet", "dry", "clean", "dirty", "broken")
PLACES = ("kitchen", "garden", "street", "park", "office", "field", "garage", "market", "room", "yard")
RELATIONS = ("above", "below", "behind", "beside", "inside", "near")
SIGNS = ("OPEN", "HOME", "SALE", "EXIT", "BANK", "TAXI", "PUSH", "WEST", "GOLD", "RAIN", "LOVE", "SLOW")

COLOR_LEAD, SHAPE_LEAD, NUMBER_LEAD = "The color is", "The shape is a", "The number is"

# What needs no scene. Each kind has its questions, its possible answers, its lead, and the answer for some things.
COMMON_KNOWLEDGE = (
    (
        ("What color is {}?", "Name the color of {}."),
        COLORS,
        COLOR_LEAD,
        {"snow": "white", "grass": "green", "coal": "black", "blood": "red", "the sky": "blue", "butter": "yellow"}
        | {"chocolate": "brown", "a flamingo": "pink", "a ruby": "red", "a leaf": "green", "lavender": "purple"},
    ),
    (
        ("What shape is {}?", "Name the shape of {}."),
        SHAPES,
        SHAPE_LEAD,
        {"a wheel": "circle", "a coin": "circle", "a chessboard": "square", "a pyramid": "triangle", "an egg": "oval"},
    ),
    (
        ("Say how many {}.", "Tell me how many {}."),
        NUMBERS,
        NUMBER_LEAD,
        {"legs a dog has": "four", "wheels a bicycle has": "two", "sides a triangle has": "three"}
        | {"fingers a hand has": "five", "noses a face has": "one", "legs a bee has": "six", "suns we have": "one"},
    ),
    (
        ("What is {} made of?", "Name the material of {}."),
        MATERIALS,
        "It is",
        {"a window": "glass", "a nail": "metal", "a log": "wood", "a tire": "rubber", "an envelope": "paper"},
    ),
)
