"""Small memories, written as their tools write them."""


def unit(source, target, date=None, languages=("en-US", "fr-FR")):
    sides = zip(languages, (source, target), strict=True)
    variants = "".join(f'<tuv xml:lang="{language}"><seg>{text}</seg></tuv>' for language, text in sides)
    return f'<tu changedate="{date}">{variants}</tu>' if date else f"<tu>{variants}</tu>"


def tmx(path, *units):
    path.write_text(f'<tmx version="1.4"><header srclang="*all*"/><body>{"".join(units)}</body></tmx>', "utf-8")
    return str(path)
