"""Generated shapes, textures and pasted objects, whose masks are exact by construction."""
