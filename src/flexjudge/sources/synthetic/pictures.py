"""Generated images and videos of colored shapes."""

import io
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from flexjudge.sources.synthetic.facts import COLORS, NUMBERS, Fact, Scene, fact

EDGE = 512
_SHAPES = ("circle", "square", "triangle")
_WORDS = ("STOP", "FISH", "MOON", "TREE", "CAKE", "DOOR", "KING", "FIRE", "SNOW")
_PLACES = ((140, 105), (372, 105), (140, 290), (372, 290))
_FRAMES = 8


def image(rng: Random) -> Scene:
    """One to four like shapes above a printed word."""
    facts = color, shape, count, word = [
        fact(rng, "color", "What color are the shapes?", "The color is", [c for c in COLORS if c != "black"]),
        fact(rng, "shape", "What shape is drawn?", "The shape is a", _SHAPES),
        fact(rng, "count", "How many shapes are there?", "The number of shapes is", NUMBERS[:4]),
        fact(rng, "word", "What word is in the image?", "The word is", _WORDS),
    ]
    canvas = Image.new("RGB", (EDGE, EDGE), "white")
    pen = ImageDraw.Draw(canvas)
    for x, y in rng.sample(_PLACES, NUMBERS.index(count.right) + 1):
        _draw(pen, shape.right, color.right, x + rng.randint(-25, 25), y + rng.randint(-10, 10), rng.randint(62, 76))
    pen.text((EDGE / 2, 445), word.right, fill="black", font=ImageFont.load_default(88), anchor="mm")
    buffer = io.BytesIO()
    canvas.save(buffer, "PNG")
    return Scene(facts, "image", buffer.getvalue())


def video(rng: Random) -> Scene:
    """A shape that crosses the picture and changes color half-way. No single frame answers every question."""
    import av

    first, last = rng.sample(list(COLORS), 2)
    shape = fact(rng, "shape", "What shape is in the video?", "The shape is a", _SHAPES)
    motion = fact(rng, "motion", "Which way does the shape move?", "It moves to the", ("left", "right"))
    facts = [
        shape,
        motion,
        Fact("start", "What color is the shape at the start?", "At the start it is", first, last),
        Fact("end", "What color is the shape at the end?", "At the end it is", last, first),
    ]
    path = np.linspace(110, EDGE - 110, _FRAMES)[:: 1 if motion.right == "right" else -1]
    y, radius = rng.randint(150, EDGE - 150), rng.randint(70, 95)
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4") as container:
        stream = container.add_stream("mpeg4", rate=4, options={"threads": "1", "qmax": "3"})
        stream.width = stream.height = EDGE
        for index, x in enumerate(path):
            canvas = Image.new("RGB", (EDGE, EDGE), "white")
            _draw(ImageDraw.Draw(canvas), shape.right, first if index < _FRAMES / 2 else last, int(x), y, radius)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(canvas), format="rgb24")))
        container.mux(stream.encode(None))
    return Scene(facts, "video", buffer.getvalue())


def _draw(pen: ImageDraw.ImageDraw, shape: str, color: str, x: int, y: int, radius: int) -> None:
    box = (x - radius, y - radius, x + radius, y + radius)
    if shape == "circle":
        pen.ellipse(box, fill=COLORS[color])
    elif shape == "square":
        pen.rectangle(box, fill=COLORS[color])
    else:
        pen.polygon([(x, box[1]), (box[0], box[3]), (box[2], box[3])], fill=COLORS[color])
