name: Radeon check
description: You ran the ten-minute check in docs/radeon-check.md, whether it passed or not.
title: "Radeon check: "
body:
  - type: input
    id: card
    attributes:
      label: Your graphics card
      placeholder: Radeon RX 6700 XT
    validations:
      required: true
  - type: dropdown
    id: reached
    attributes:
      label: How far did it get?
      options:
        - Set-up and the benchmark both finished
        - Set-up finished, and the benchmark failed or was skipped
        - Set-up failed
        - I only saved a bundle
        - Radtune did not start
    validations:
      required: true
  - type: dropdown
    id: downloads
    attributes:
      label: Did the downloads work?
      options:
        - All of them worked
        - One failed
        - Nothing was downloaded, or I used a mirror
  - type: textarea
    id: bundle
    attributes:
      label: The bundle
      description: Drag the zip here. It will be public, so look through its files first.
  - type: textarea
    id: notes
    attributes:
      label: Anything else
      description: Did Windows or an antivirus program block something? Did anything look wrong, or confuse you?
