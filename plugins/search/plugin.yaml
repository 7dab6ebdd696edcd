id: glovebox.search
name: Parameter search
version: 1.0.0
sdk_version: 1
author: Glovebox
license: MIT
description: Tunes a capability's inputs against an evaluation, with no model.
type: reasoner
entrypoint: index.ts
