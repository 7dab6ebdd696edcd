id: example.chart
version: 1.0.0
sdk_version: 1
author: Glovebox
description: Draws charts.
entrypoint: index.js
dependencies: ["npm:pngjs@^7"]
tags: [chart, plot]
capabilities:
  - id: chart.bar
    description: Draws numbers as bars, from left to right, in a PNG with no labels.
    input_schema:
      values: { type: array, items: number, description: From 1 to 100 numbers }
    example: { values: [3, 7, -2] }
    artifact_outputs: [chart]
