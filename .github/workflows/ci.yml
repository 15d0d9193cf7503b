name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: python scripts/test.py quick
      - run: python scripts/test.py install
      - run: python scripts/test.py comfy

  windows:
    runs-on: windows-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - name: Sign releases, if the repository has a certificate
        if: github.ref_type == 'tag'
        shell: pwsh
        env:
          CERTIFICATE: ${{ secrets.SIGNING_PFX_BASE64 }}
          PASSWORD: ${{ secrets.SIGNING_PFX_PASSWORD }}
        run: |
          if (-not $env:CERTIFICATE) { Write-Output 'No certificate: the installer stays unsigned.'; exit 0 }
          $file = Join-Path $env:RUNNER_TEMP 'signing.pfx'
          [IO.File]::WriteAllBytes($file, [Convert]::FromBase64String($env:CERTIFICATE))
          $password = ConvertTo-SecureString $env:PASSWORD -AsPlainText -Force
          $thumbprint = (Import-PfxCertificate $file -CertStoreLocation Cert:\CurrentUser\My -Password $password).Thumbprint
          Remove-Item $file
          $tool = (Get-ChildItem "${env:ProgramFiles(x86)}\Windows Kits\10\bin\*\x64\signtool.exe")[-1].FullName
          "RADTUNE_SIGN=`"$tool`" sign /sha1 $thumbprint /fd SHA256 /td SHA256 /tr http://timestamp.digicert.com" >> $env:GITHUB_ENV
      - name: Build the installer and test what it installs
        run: python scripts/test.py windows
        env:
          RADTUNE_DISPOSABLE_WINDOWS: "1"
      - uses: actions/upload-artifact@v4
        with:
          name: installer
          path: dist/

  release:
    if: github.ref_type == 'tag'
    needs: [linux, windows]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: installer
      - name: Attach the installer to the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          installer="Radtune-${GITHUB_REF_NAME#v}-Setup.exe"
          sha256sum --check "$installer.sha256"
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --draft --generate-notes
          gh release upload "$GITHUB_REF_NAME" "$installer" "$installer.sha256" --clobber
