"""Random .bat launchers, made of what people write in real ones, less what Wine is known to get wrong."""

import random

PREFIX = "V_"
INHERITED = {"V_D": "From Outside", "V_KEPT": "abc-ABC-abc"}

_NAMES = ("V_A", "V_B", "V_C", "V_D")
_WORDS = ("1", "0", "10", "9", "abc", "ABC", "--fast", "--port=8190", "a,b", "x;y", "k:0.8", "C:\\AI\\x")
_EDITS = ("abc=x", "B=", "-= ", "*-=", "*b=Q", "zz=y", "~2", "~0,3", "~,3", "~-3", "~1,-1", "~-5,2", "~4,40")
_ESCAPED = ("a^&b", "a^|b", "a^^b", "a^>b", "^(a^)", "100%%", "a ^ ", "hi!")
_QUOTED = ("a&b", "a|b", "a^b", "a>b", "(a)", "100%%", "hi!", "%V_NEVER:a=b%")
_ARGUMENTS = ('"D:\\out\\\\"', '--out="a b"', '""', '"a""b"', '"a & b"', "a^&b", "'a b'", "%*", "%1", '"%~1"')
_LAST_ARGUMENTS = ('"D:\\My Pictures\\" --fast', 'a\\"b', "--lost ^ \n --fast")
_NUMBERS = ("8", "9", "10", "-1", "010", "0x10", "+9")
_COMPARISONS = ("equ", "neq", "lss", "leq", "gtr", "geq")
_PROGRAMS = ('"%~dp0python.exe"', "python.exe", ".\\python.exe", '@"%~dp0python.exe" -s', "call python.exe")


class Generator:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self._labels = 0
        self._depth = 0

    def launcher(self):
        opening = self._pick("", "setlocal", "setlocal EnableDelayedExpansion")
        lines = [self._cased("@echo off"), self._cased(opening), *self._some(self._top_level, 2, 6)]
        return "\n".join([*lines, self._launch(), "set V_A=too late", ""])

    def _pick(self, *choices):
        choice = self._random.choice(choices)
        return choice() if callable(choice) else choice

    def _some(self, make, least, most):
        return [make() for _ in range(self._random.randint(least, most))]

    def _cased(self, word):
        return self._pick(word, word, word.upper(), word.lower(), word.title())

    def _name(self):
        return self._cased(self._pick(*_NAMES))

    def _word(self):
        return self._pick(*_WORDS)

    def _blanks(self):
        return self._pick("", "", "", " ", "  ")

    def _reference(self):
        name, edit = self._name(), self._pick(*_EDITS)
        return self._pick(f"%{name}%", f"%{name}%", f"!{name}!", f"%V_KEPT:{edit}%", "%V_NEVER%", "%~dp0")

    def _text(self):
        return self._pick("", " ").join(self._some(lambda: self._pick(self._word, self._reference), 1, 3))

    def _set(self):
        verb, name, text = self._pick("", "", "@") + self._cased("set"), self._name(), self._text()
        return verb + self._pick(
            f" {name}={text}{self._blanks()}",
            f" {name}={text}{self._blanks()}",
            f' "{name}={text}"{self._blanks()}',
            f' "{name}={self._blanks()}{text}{self._blanks()}"',
            f' "{name}={text}" dropped',
            f' {name}="{text}"{self._blanks()}',
            f' {name}={text} "a b"',
            f' "{name}="{text}""',
            f" {name} = {text}",
            f"   {name}= {text}",
            f"\t{name}={text}",
            f' "{name}"="{self._word()}"',
            f" {name}=",
            f' "{name}="',
            f" {name}={text} ^\n{self._word()}",
            f" {name}={text} {self._pick('>nul', '2>nul', '3>nul')}",
            f" {name}=^{self._word()}",
            f" V_ODD={self._pick(*_ESCAPED)}",
            f' "V_ODD={self._pick(*_QUOTED)}"' if not self._depth else f" {name}=3",
            self._pick(f" /a {name}=1+2", *[f" {name}={self._word()}"] * 3),
        )

    def _comment(self):
        mark = self._pick("rem", "REM", "@rem", *([] if self._depth else ["::"]))
        remark = self._pick("a note", "set V_A=no", "a & set V_B=no", "a (note)", "python main.py --no")
        return f"{mark} {remark}"

    def _chain(self):
        self._depth += 1  # Keeps out a lone percent sign, which would pair with the next command's.
        commands = self._some(lambda: self._pick(self._set, self._set, "echo hello"), 2, 3)
        self._depth -= 1
        # Removing a variable that is not set counts as a failure.
        return self._pick("&".join(commands), " & ".join(commands), f"set V_B=1 && {commands[0]}")

    def _condition(self):
        fold, negated = self._pick("", "/i ", "/I "), self._pick("", "", "not ")
        comparison = self._cased(self._pick(*_COMPARISONS))
        return self._pick(
            f"{negated}defined {self._name()}",
            f'{negated}exist "{self._pick("%~dp0python.exe", "absent.txt", "nul")}"',
            f'{fold}{negated}"%V_KEPT:~0,3%"=="{self._word()}"',
            f'{fold}{negated}"!V_KEPT!" == "{self._cased("abc-ABC-abc")}"',
            f"{fold}{negated}{self._pick('abc', 'ABC', '1', '[%1]')}=={self._pick('abc', '1', '[]')}",
            f"{fold}{negated}{self._pick(*_NUMBERS)} {comparison} {self._pick(*_NUMBERS)}",
        )

    def _block(self):
        self._depth += 1
        body = [*self._some(self._statement, 0, 2), self._set()]
        self._depth -= 1
        return "\n".join(["(", *(self._pick("", "    ", "\t") + line for line in body), ")"])

    def _if(self):
        unbracketed = (self._set, self._chain, f"(set {self._name()}=yes) else set {self._name()}=no")
        return f"{self._cased('if')} {self._condition()} " + self._pick(
            *(() if self._depth else unbracketed),
            self._block,
            lambda: f"{self._block()} {self._cased('else')} {self._block()}",
            lambda: f"{self._block()} else if {self._condition()} {self._block()} else {self._block()}",
            lambda: f"(set {self._name()}=yes{self._blanks()}) else (set {self._name()}=no)",
        )

    def _statement(self):
        nested = {0: (self._if, self._if, self._block), 1: (self._if,)}.get(self._depth, ())
        return self._pick(self._set, self._set, self._set, self._chain, self._comment, *nested)

    def _goto(self):
        self._labels += self._pick(0, 1)  # Some labels are used twice.
        label = f"Part{self._labels}"
        jump = self._cased(f"goto{self._pick(' ', ' :', ':')}{label}") + self._pick("", "", " ", " and words")
        start = self._pick(jump, f"if {self._condition()} {jump}", f"if {self._condition()} (\n{jump}\n)")
        target = self._pick(":", ":", " :", ": ", "@:") + label + self._pick("", " ", " a note")
        return "\n".join([start, self._statement(), target])

    def _scope(self):
        option = self._pick("", " enabledelayedexpansion", " DisableDelayedExpansion", " enableextensions")
        ending = self._pick("endlocal", "endlocal", 'endlocal & set "V_OUT=%V_INNER%"', "")
        return "\n".join([f"setlocal{option}", "set V_INNER=in", *self._some(self._statement, 1, 2), ending])

    def _top_level(self):
        unusual = self._pick(f'set "{self._name()}={self._word()}', f'set"{self._name()}={self._text()}"')
        return self._pick(*[self._statement] * 6, self._goto, self._goto, self._scope, self._scope, unusual)

    def _argument(self):
        blank, word = self._pick(" ", " ", "  ", "\t"), self._word()
        return self._pick(
            blank + word,
            f'{blank}"{word} {self._word()}"',
            blank + self._reference(),
            blank + self._pick(*_ARGUMENTS),
            self._pick(" ^\n", " ^\n  ") + word,
        )

    def _launch(self):
        ending = self._pick("", "", " ", " >nul", " 2>&1", " & echo done", " " + self._pick(*_LAST_ARGUMENTS))
        return f"{self._pick(*_PROGRAMS)} main.py{''.join(self._some(self._argument, 0, 5))}{ending}"
