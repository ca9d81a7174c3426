"""Makes the example from two photos that scikit-image ships (`pip install scikit-image`). Credits: README.md here."""

from importlib.resources import files
from pathlib import Path

from PIL import Image, ImageDraw

PHOTOS, HERE = Path(str(files("skimage") / "data")), Path(__file__).parent
SAUCER, CUP = (76, 72, 480, 388), (170, 16, 412, 208)  # ellipses in coffee.png
SIZE, CORNER = (290, 193), (372, 22)

cup: Image.Image = Image.open(PHOTOS / "coffee.png")
outline = Image.new("L", cup.size)
for ellipse in (SAUCER, CUP):
    ImageDraw.Draw(outline).ellipse(ellipse, fill=255)
cup, outline = (picture.resize(SIZE, Image.Resampling.LANCZOS) for picture in (cup, outline))

Image.open(PHOTOS / "rocket.jpg").save(HERE / "untouched.jpg", quality=80)  # as a web page would serve it
photo = Image.open(HERE / "untouched.jpg")
photo.paste(cup, CORNER, outline)
photo.save(HERE / "spliced.jpg", quality=95)
mask = Image.new("L", photo.size)
mask.paste(outline, CORNER)
mask.convert("1", dither=Image.Dither.NONE).save(HERE / "mask.png")
