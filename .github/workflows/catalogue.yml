name: Catalogue

on:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: pip install -e .
      - run: python scripts/check_catalog.py
      - name: Keep the catalogue with its new hashes, for a maintainer to review and commit
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: catalogue
          path: resources/catalog.json
