id: example.pdf
version: 1.0.0
sdk_version: 1
author: Glovebox
description: Reads PDF files.
type: processing
entrypoint: index.js
dependencies: ["npm:unpdf@^3"]
tags: [pdf, documents]
capabilities:
  - id: pdf.text
    description: Extracts the text of a PDF, page by page.
    input_schema:
      first_page: { type: integer, description: The page to start at, default: 1 }
      max_pages: { type: integer, description: The most pages to read, default: 20 }
    artifact_inputs:
      document: { description: The PDF. }
    output_schema:
      total_pages: integer
      pages: { type: array, items: string, description: The text of each page that was read }
