id: example.notes
version: 1.0.0
sdk_version: 1
author: Glovebox
license: MIT
description: Keeps each user's notes, and finds them by their words, even misspelt.
entrypoint: index.ts
permissions: [database_access, vector_store]
capabilities:
  - id: notes.save
    description: Saves a note, or replaces the one with that title.
    input_schema:
      - { name: title, type: string, description: The note's name }
      - { name: text, type: string, description: What to remember }
  - id: notes.search
    description: Finds the notes that best match some words.
    input_schema:
      - { name: query, type: string, description: The words to look for }
      - { name: limit, type: integer, description: The most notes to give, required: false, default: 5 }
  - id: notes.list
    description: Lists the titles of all notes, the latest first.
  - id: notes.delete
    description: Deletes a note.
    input_schema:
      - { name: title, type: string, description: The note's name }
