"""Windows and tiles."""

from .step import Step

STEPS = [
    Step("taps taps_inside(const uk_slide *s, ptrdiff_t at)",
         "Where the window of an output pixel starts, and its taps [first, last) that fall in the image.",
         "r = 0;\n"
         "each(i, kernel) {\n"
         "  const int x = at * step - padding + i * dilation;\n"
         "  if (0 <= x && x < input) r += (x + 1ull) << 6 * i;\n}",
         given="input = between(1, 20), kernel = between(1, 9), step = between(1, 3);\n"
               "dilation = between(1, 3), padding = between(0, 12), at = between(0, 12);",
         via="uint64_t via(int input, int kernel, int step, int dilation, int padding, int at) {\n"
             "  const uk_slide s = {\n"
             "    .input = input, .kernel = kernel, .step = step,"
             " .dilation = dilation, .padding = padding};\n"
             "  const taps t = taps_inside(&s, at);\n"
             "  uint64_t pixels = 0;\n"
             "  for (ptrdiff_t i = t.first; i < t.last; i++)\n"
             "    pixels += (t.origin + i * dilation + 1ull) << 6 * i;\n"
             "  return pixels;\n}"),
    *(Step(signature, meaning,
           "const int unit = MIN(64, tile * element & -(tile * element));\n"
           "int early = 0;\n"
           "while (stride % unit == 0 && extent >= fewest * tile && (p - early * element) % unit) early++;\n"
           "r = index * tile - early < extent ? CLAMP(index * tile - early, 0, extent - tile) : -1;",
           given="element = between(0, 4), element = element ? element : 8;\n"
                 "p = between(0, 999) * (element == 3 ? 1 : element), stride = 16 * between(-9, 9);\n"
                 "tile = 1 << between(0, 6), extent = between(tile, 12 * tile);\n"
                 "fewest = between(1, 8), index = between(0, 13);",
           via="ptrdiff_t via(ptrdiff_t p, int stride, int element, int tile, int extent, "
               "int fewest, int index) {\n"
               "  const tiling t = tile_side((void *)p, stride, element, tile, extent, fewest);\n"
               "  return index < t.count ? tile_start(t, index) : -1;\n}")
      for signature, meaning in (
          ("tiling tile_side(const void *p, ptrdiff_t stride, size_t element, size_t tile, size_t extent, "
           "size_t fewest)",
           "Overlapping tiles that cover one side of a matrix. "
           "From `fewest` on, the inner ones are aligned."),
          ("ptrdiff_t tile_start(tiling t, ptrdiff_t i)", "Where one of them starts."))),
]  # fmt: skip
