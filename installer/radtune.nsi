; The per-user installer. scripts/build_installer.py defines VERSION, BUILD, OUTPUT, SIZE_KB and TARGET.
Target ${TARGET}
SetCompressor /SOLID lzma
SetCompressorDictSize 32

!include FileFunc.nsh
!include LogicLib.nsh
!include MUI2.nsh
!include Sections.nsh

!define WIZARD "RadtuneWizard.exe"
!define APP_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\Radtune"
!define EXIT_RUNNING 3

Name "Radtune"
OutFile "${OUTPUT}"
InstallDir "$LOCALAPPDATA\Programs\Radtune"
InstallDirRegKey HKCU "${APP_KEY}" "InstallLocation"
RequestExecutionLevel user
ManifestDPIAware true
BrandingText "Radtune ${VERSION}"

VIProductVersion "${VERSION}.0"
VIAddVersionKey "ProductName" "Radtune"
VIAddVersionKey "FileDescription" "Radtune Setup"
VIAddVersionKey "FileVersion" "${VERSION}"
VIAddVersionKey "ProductVersion" "${VERSION}"
VIAddVersionKey "LegalCopyright" "Radtune's authors"

!define MUI_ICON "${BUILD}\radtune.ico"
!define MUI_UNICON "${BUILD}\radtune.ico"
!define MUI_COMPONENTSPAGE_NODESC
!define MUI_COMPONENTSPAGE_TEXT_TOP "Radtune gets ComfyUI running on your Radeon and makes it fast. It is installed for you alone, and needs no admin rights."
!define MUI_FINISHPAGE_RUN "$INSTDIR\${WIZARD}"
!define MUI_FINISHPAGE_RUN_TEXT "Run Radtune"
!define MUI_UNCONFIRMPAGE_TEXT_TOP "Radtune will be removed. ComfyUI, its launcher and your tuned settings stay, and keep working."
!insertmacro MUI_PAGE_COMPONENTS
!insertmacro MUI_PAGE_DIRECTORY
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE "English"

; A program that is running cannot be opened for writing.
!macro RequireClosed PROGRAM
  ${DoWhile} ${FileExists} "$INSTDIR\${PROGRAM}"
    ClearErrors
    FileOpen $0 "$INSTDIR\${PROGRAM}" a
    ${IfNot} ${Errors}
      FileClose $0
      ${Break}
    ${EndIf}
    ${If} ${Cmd} `MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION "Radtune is running. Close it, then choose Retry." /SD IDCANCEL IDCANCEL`
      SetErrorLevel ${EXIT_RUNNING}
      Quit
    ${EndIf}
  ${Loop}
!macroend

Section "Radtune"
  SectionIn RO
  ; Other programs have files of the same names. Beside them, Radtune gets a folder of its own.
  ${DoUntil} ${FileExists} "$INSTDIR\${WIZARD}"
    ${IfNot} ${FileExists} "$INSTDIR\uninstall.exe"
    ${AndIfNot} ${FileExists} "$INSTDIR\_internal\*.dll"
    ${AndIfNot} ${FileExists} "$INSTDIR\THIRD-PARTY-NOTICES.txt"
      ${Break}
    ${EndIf}
    StrCpy $INSTDIR "$INSTDIR\Radtune"
  ${Loop}
  !insertmacro RequireClosed "${WIZARD}"
  !insertmacro RequireClosed "radtune.exe"

  ; Only the old uninstaller knows the old version's files. _?= makes it run in place, so that we can wait.
  ${If} ${FileExists} "$INSTDIR\uninstall.exe"
  ${AndIf} ${FileExists} "$INSTDIR\${WIZARD}"
    ExecWait '"$INSTDIR\uninstall.exe" /S _?=$INSTDIR'
  ${EndIf}

  SetOutPath "$INSTDIR"
  File /r "${BUILD}\Radtune\*"
  WriteUninstaller "$INSTDIR\uninstall.exe"
  CreateShortcut "$SMPROGRAMS\Radtune.lnk" "$INSTDIR\${WIZARD}"

  WriteRegStr HKCU "${APP_KEY}" "DisplayName" "Radtune"
  WriteRegStr HKCU "${APP_KEY}" "DisplayVersion" "${VERSION}"
  WriteRegStr HKCU "${APP_KEY}" "DisplayIcon" "$INSTDIR\${WIZARD}"
  WriteRegStr HKCU "${APP_KEY}" "Publisher" "Radtune"
  WriteRegStr HKCU "${APP_KEY}" "InstallLocation" "$INSTDIR"
  WriteRegStr HKCU "${APP_KEY}" "UninstallString" '"$INSTDIR\uninstall.exe"'
  WriteRegStr HKCU "${APP_KEY}" "QuietUninstallString" '"$INSTDIR\uninstall.exe" /S'
  WriteRegDWORD HKCU "${APP_KEY}" "EstimatedSize" ${SIZE_KB}
  WriteRegDWORD HKCU "${APP_KEY}" "NoModify" 1
  WriteRegDWORD HKCU "${APP_KEY}" "NoRepair" 1
SectionEnd

Section /o "Desktop shortcut" DESKTOP_SHORTCUT
  CreateShortcut "$DESKTOP\Radtune.lnk" "$INSTDIR\${WIZARD}"
SectionEnd

Function .onInit
  ${GetParameters} $0
  ClearErrors
  ${GetOptions} $0 "/SHORTCUT" $1
  ${IfNot} ${Errors}
  ${OrIf} ${FileExists} "$DESKTOP\Radtune.lnk"
    !insertmacro SelectSection ${DESKTOP_SHORTCUT}
  ${EndIf}
FunctionEnd

Section "Uninstall"
  !insertmacro RequireClosed "${WIZARD}"
  !insertmacro RequireClosed "radtune.exe"
  !include "${BUILD}\remove-files.nsh"
  Delete "$INSTDIR\uninstall.exe"
  RMDir "$INSTDIR"

  ; The shortcuts and the entry may by now belong to a copy in another folder.
  ReadRegStr $0 HKCU "${APP_KEY}" "InstallLocation"
  ${If} $0 == $INSTDIR
    Delete "$SMPROGRAMS\Radtune.lnk"
    Delete "$DESKTOP\Radtune.lnk"
    DeleteRegKey HKCU "${APP_KEY}"
  ${EndIf}
SectionEnd
