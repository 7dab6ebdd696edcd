# yaml-language-server: $schema=node_modules/glovebox/dist/schemas/manifest.json
id: "PLUGIN_ID"
version: 0.1.0
sdk_version: 1
author: Your name
description: Counts the words in a text.
entrypoint: index.ts
capabilities:
  - id: PLUGIN_ID.count
    description: Counts the words in a text, and lists the commonest.
    # After a change here, `glovebox types` renews plugin.types.ts. `glovebox dev` does so on every save.
    input_schema:
      text: { type: string, description: The text to count }
      top: { type: integer, description: How many of the commonest words to list, default: 3 }
    example: { text: to be or not to be }
    metrics: [words]
    artifact_outputs: [word_counts]
