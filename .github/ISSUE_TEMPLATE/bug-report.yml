name: Bug report
description: Radtune failed, gave a wrong answer, or could not name why ComfyUI fails.
body:
  - type: textarea
    id: what
    attributes:
      label: What happened?
      description: What you did, what you expected, and what you saw instead.
    validations:
      required: true
  - type: textarea
    id: summary
    attributes:
      label: The summary
      description: In Radtune, choose "Copy for a bug report" and paste it here. If Radtune does not start, name your card and your Windows.
    validations:
      required: true
  - type: textarea
    id: bundle
    attributes:
      label: The bundle
      description: Save it from the error, or with `radtune bundle`, and drag the zip here. It will be public, so look through its files first.
