"""Private things planted in log lines, between errors that must survive.

Each comes from a seeded Random. Hypothesis mixes in constants from whatever source is imported, so its
examples would move with unrelated code, and a rare leak would fail someone else's change.
"""

import base64
import json
import random
import re
import string
import uuid
from dataclasses import dataclass
from urllib.parse import quote

ERROR_LINES = [
    "RuntimeError: CUDA error: CUBLAS_STATUS_NOT_SUPPORTED when calling `cublasSgemm( handle, opa, opb)`",
    r"rocBLAS error: Cannot read C:\Program Files\AMD\ROCm\6.2\bin\/rocblas/library/TensileLibrary.dat",
    "OSError: [WinError 126] The specified module could not be found.",
    "ModuleNotFoundError: No module named 'comfy_aimdo'",
    "!!! Exception during processing !!! HIP out of memory. Tried to allocate 2.25 GiB.",
    "ERROR: No matching distribution found for opencv-python==4.10.0.84",
    "Traceback (most recent call last):",
]


@dataclass(frozen=True)
class Planted:
    text: str
    secrets: tuple[str, ...]
    kept: tuple[str, ...] = ()

    def leaks(self, cleaned: str) -> list[str]:
        return [secret for secret in self.secrets if secret.lower() in cleaned.lower()]

    def losses(self, cleaned: str) -> list[str]:
        return [line for line in self.kept if line not in cleaned]


def scramble(seed: float, length: int, alphabet: str = string.ascii_letters + string.digits) -> str:
    return "".join(random.Random(seed).choices(alphabet, k=length))


def _word(chance):
    """No word in a log starts like this, so finding one afterwards is always a leak."""
    return "Zq" + scramble(chance.random(), 6, string.ascii_lowercase)


def _fill(chance, templates, value):
    return chance.choice(templates).replace("@@", value)


def user_paths(chance):
    first, last = _word(chance), _word(chance)
    name = chance.choice(["{}", "{} {}", "{}.{}", "É{}é", "{} O'{}", "{} de {}", "Ж{}", "{}李"])
    name = name.format(first, last)
    path = rf"{chance.choice('CDe')}:\{chance.choice(['Users', 'USERS'])}\{name}\venv\run.py"
    slashed = path.replace("\\", "/")
    spellings = [
        path,
        path.lower(),
        slashed,
        json.dumps(path),
        json.dumps(json.dumps(path)),
        ascii(path),
        repr(path.encode()),
        quote(path),
        f"file:///{quote(slashed)}",
        *(f"{home}/{name}/venv/run.py" for home in ("/home", "/Users", "/mnt/c/Users")),
        rf"C:\Temp\torchinductor_{name}\run.py",
        f"/tmp/pytest-of-{name}/run.py",
        rf"D:\OneDrive - {name}\run.py",
    ]
    text = f"OSError: Cannot open {chance.choice(spellings)} just now"
    return Planted(text, (first, last))


def computers_and_accounts(chance):
    host, user, number = _word(chance), _word(chance), scramble(chance.random(), 10, "123456789")
    templates = [
        rf"Loading \\{host}\models\a.ckpt from {host}",
        json.dumps(rf"\\{host}\models"),
        rf"\\?\UNC\{host}\models",
        f"file://{host}/models",
        f"Running on DESKTOP-{host.upper()}",
        f"but the current user is:\n\t{host}/{user} (S-1-5-21-{number}-22-33-1001)",
        f"\t{host}\\{user} (S-1-5-21-{number}-22-33-1001)",
        f"COMPUTERNAME={host}\nUSERNAME={user}",
        f"{user}@{host}:~$ python main.py",
        f"Signed in as {user}+ai@{host}.example.org.",
        f"Welcome, {user}\nC:\\Users\\{user}>pause",
        rf"C:\Users\{user[:6].upper()}~1\AppData",
    ]
    return Planted(chance.choice(templates), (host, user[:6], number))


def prefixed_tokens(chance):
    body = scramble(chance.random(), 36)
    tokens = [prefix + body for prefix in ("hf_", "sk-proj-7", "ghp_", "github_pat_", "AIza")]
    tokens += ["AKIA" + body[:16].upper(), f"eyJ{body[16:]}.eyJ{body}.{body}"]
    templates = ["@@", "Using @@ to sign in", "['@@']", "\x1b[32m@@\x1b[0m"]
    return Planted(_fill(chance, templates, chance.choice(tokens)), (body[:16],))


def labelled_secrets(chance):
    first, second = _word(chance) + "7", _word(chance)
    one_word = [
        "python main.py --api-key @@ --lowvram",
        "python main.py --hf-token=@@",
        "['main.py', '--password', '@@']",
        "export CIVITAI_TOKEN=@@",
        "Authorization: Bearer @@",
        "Authorization: Basic @@",
        "Cookie: theme=dark; session=@@",
        "git clone https://someone:@@@example.org/repo.git",
        "GET https://example.org/download?type=Model&sig=@@",
        "Invalid token: @@",
        "-----BEGIN {0}-----\n@@\n@@==\n-----END {0}-----".format("RSA PRIVATE KEY"),
    ]
    with_spaces = [
        "set MY_SERVICE_TOKEN=@@",
        'set "OPENAI_API_KEY=@@"',
        'main.py --password "@@"',
        '{"apiKey": "@@"}',
        "{'client_secret': '@@'}",
        json.dumps('{"password": "@@"}'),
        "password = @@",
    ]
    templates, value = chance.choice([(one_word, first + second), (with_spaces, f"{first} {second}")])
    return Planted(_fill(chance, templates, value), (first, second))


def public_addresses(chance):
    network = chance.choice([8, 23, 81, 151, 212])
    ipv4 = f"{network}.{chance.randint(0, 255)}.16.{chance.randint(1, 254)}"
    ipv6 = f"2a02:{chance.randint(1, 0xFFFF):x}::{chance.randint(1, 0xFFFF):x}"
    address = chance.choice([ipv4, ipv6])
    templates = ["Connection from @@ closed", "host='@@'", "--listen @@", "('@@', 443)", "[@@]"]
    return Planted(_fill(chance, templates, address), (address,))


def prompts(chance):
    first, last = _word(chance), _word(chance)
    prompt = first + chance.choice([" ", ", ", "'s ", ' "big" ', " (a:1.2) ", "]} ", " é\\"]) + last
    field = chance.choice(["text", "t5xxl", "whatever_a_node_calls_it"])
    workflow = {"6": {"class_type": "CLIPTextEncode", "inputs": {"clip": ["4", 1], field: prompt}}}
    texts = [
        json.dumps(workflow),
        json.dumps({"prompt": workflow}, indent=2),
        json.dumps(json.dumps(workflow)),
        json.dumps(workflow)[:-5],
        repr(workflow),
        json.dumps({"nodes": [{"widgets_values": [20, prompt]}]}),
        repr({"extra_info": {"received_value": prompt}}),
        f"  - Value not in list: style: {prompt!r} not in (list of length 30)",
        f"  - Failed to convert an input value to a INT value: steps, {prompt}, "
        f"invalid literal for int() with base 10: {prompt!r}",
        *(f"{label} {prompt}" for label in ("Prompt:", "positive:", "[Styler] Negative prompt:")),
    ]
    return Planted(chance.choice(texts), (first, last))


def images(chance):
    content = b"\x89PNG\r\n\x1a\n" + random.Random(chance.random()).randbytes(chance.randint(150, 400))
    encoded = base64.b64encode(content).decode()
    texts = [
        f"data:image/png;base64,{encoded}",
        f"['{encoded}']",
        base64.encodebytes(content).decode().strip(),
    ]
    return Planted(chance.choice(texts), (encoded[20:40], encoded[160:180]))


def unlabelled_keys(chance):
    seed = chance.random()
    hexadecimal = scramble(seed, 32, "0123456789abcdef")
    key = chance.choice([scramble(seed, 40), hexadecimal, str(uuid.UUID(hexadecimal))])
    templates = ["@@", "Could not sign in with @@ just now", "my password is @@", "rem civitai login @@"]
    return Planted(_fill(chance, templates, key), (key[:8], key[-12:]))


def wrapped_tokens(chance):
    """Cut by an 80-column console at any place, or by hand in the middle."""
    body = scramble(chance.random(), 36)
    token = chance.choice(["hf_", "ghp_", "--api-key "]) + body
    cut = chance.randint(1, len(token) - 1)
    lead = "Signing in ".rjust(80 - cut, ".") if cut > 24 or chance.random() < 0.5 else ""
    return Planted(f"{lead}{token[:cut]}\n{token[cut:]}", tuple(body[at : at + 6] for at in range(0, 36, 6)))


def unlabelled_prompts(chance):
    """As custom nodes print them during a job, and as errors repeat them."""
    first, last = _word(chance), _word(chance)
    middles = [
        " on a bench in the rain ",
        ", error, missing fingers, GPU render, ",
        " in (terror:1.2), (error:0.5) and ",
        " 8k <lora:x:0.8> ",
        "猫",
    ]
    prompt = first + chance.choice(middles) + last
    lines = ["@@", "[Wildcards] @@", "[INFO] @@", "['@@']", "Result: @@", "@@\nValueError: bad input @@"]
    if "猫" in prompt:
        lines.pop()  # Too short to be told from an error's own words.
    elif "," not in prompt:
        lines += [
            "KeyError: '@@'",
            "OSError: cannot write output/@@_0001.png".replace("@@", f"{first} {last}"),
        ]
    return Planted("got prompt\n" + _fill(chance, lines, prompt), (first, last), ("got prompt",))


def launcher_credentials(chance):
    """In commands, variables and flags that no rule names."""
    host, user, password, command = (_word(chance) for _ in range(4))
    password = chance.choice(["{}", "{}&cd", "{}/torch", "{} 1", "cuda-{}", "%{}%", "{}.{{}}"]).format(
        password
    )
    address = f"{chance.randint(11, 99)}.{chance.randint(100, 255)}.7.{chance.randint(100, 255)}"
    templates = [
        rf"net use Z: \\{host}\share /user:{user} {password}",
        rf"if not exist Z:\ net use Z: \\{host}\share {password} /user:{user}",
        f"cmdkey /add:{host} /user:{user} /pass:{password}",
        f"sshpass -p {password} ssh {user}@{host}",
        f"{command} {user} {password}",
        f"{command} --cuda ^\n {user} {password}",
        f"call {command} -u {user} -p {password} && python -m pip install torch",
        f'cd /d "%~dp0" && start "" {command} {host} "{password}"',
        f"echo {password}| {command} {user}",
        f"python login.py {user} {password}",
        f"python -m pip install --proxy {host}:3128 torch",
        f"rem {user} {password}",
        f":: torch login for {host} is {password}",
        f"set HTTPS_PROXY=http://{user}:{password}@{host}.example:3128",
        f"set http_proxy={address}:3128",
        f"set PIP_PROXY={host}:3128",
        f"set PIP_INDEX_URL=https://{user}:{password}@{host}.example/simple",
        f'set NAS="{password}" ',
        f"set ROCKET = {password}",
        f"set TORCH_HUB_LOGIN={user}:{password}",
        f"set COMMANDLINE_ARGS=%COMMANDLINE_ARGS% --remote {password} --listen {address} {user}",
        f'set COMMANDLINE_ARGS=%COMMANDLINE_ARGS% "--login={user} --code {password}"',
        rf"set COMMANDLINE_ARGS=%COMMANDLINE_ARGS% --output-directory \\{host}\{user} {password}",
    ]
    return Planted(chance.choice(templates), (host, user, re.search("Zq[a-z]{6}", password)[0], address))


def technical_prompts(chance):
    """Prompts of one or several lines that read like a log, wherever ComfyUI and its nodes print them."""
    phrases = [
        *("barracuda", "cannot", "<lora:x-fp16:1>", "CUDA error:", "out of memory", "GPU", "(failed:1.2)"),
        *("Killed", "VRAM 8 GB", "main.py", "it's", '"torch"', "ValueError:", "Using", "Loaded completely"),
    ]
    words = [_word(chance) for _ in range(6)]
    lines = [" ".join(chance.sample([word, *chance.sample(phrases, 3)], 4)) for word in words]
    prompt = chance.choice([lines[0], ", ".join(lines), "\n".join(lines), "\n    ".join(lines)])
    extension = chance.choice(
        ["mov", "wav", "heic", "png", "cr2", "data", scramble(chance.random(), 3, "aeiou")]
    )
    media = chance.choice(["{}.{}", "my {} 2.{}", "comfyui_{}.{}"]).format(words[0], extension)
    details = f"text: {prompt!r} not in ['a', 'b']"
    refusal = {
        "type": "prompt_outputs_failed_validation",
        "message": "Prompt outputs failed validation",
        "details": f"Value not in list: {details}",
        "extra_info": {"received_value": prompt},
    }
    texts = [
        *(f"{label}{prompt}" for label in ("", "[INFO] ", "[WARNING] ", "[ERROR] ", "Prompt: ", "[Styler] ")),
        f"!!! Exception during processing !!! {prompt}\nValueError: bad input {prompt}",
        f"KeyError: {prompt!r}",
        f"RuntimeError: cannot encode '{prompt}' on cuda:0",
        f'  File "a.py", line 1, in f\n    encode({prompt!r})\nKeyError: 1',
        f"* CLIPTextEncode 6:\n  - Value not in list: {details}",
        f"  - Failed to convert an input value to a INT value: steps, {prompt}, invalid literal: {prompt!r}",
        f"invalid prompt: {refusal}",
        repr({"6": {"class_type": "CLIPTextEncode", "inputs": {"text": prompt}}}),
        f"  - Custom validation failed for node: image - Invalid image file: {media}",
        f"FileNotFoundError: [Errno 2] No such file or directory: {'C:/AI/ComfyUI/input/' + media!r}",
        rf"OSError: cannot open D:\{words[1]}\{media} on cuda:0",
        f"Loading {media} to the GPU",
    ]
    return Planted(f"got prompt\n{chance.choice(texts)}", (*words, "barracuda", "lora:x"))


PLANTERS = (
    unlabelled_keys,
    wrapped_tokens,
    user_paths,
    computers_and_accounts,
    prefixed_tokens,
    labelled_secrets,
    public_addresses,
    prompts,
    images,
)


def planted_logs(chance, planters=PLANTERS):
    """Several planted things, each followed by an error line."""
    lines, secrets, kept = [], [], []
    for plant in chance.choices(planters, k=chance.randint(1, 8)):
        planted = plant(chance)
        error = chance.choice(ERROR_LINES)
        lines += [*planted.text.split("\n"), error]
        secrets += planted.secrets
        kept += [*planted.kept, error]
    return Planted(chance.choice(["\n", "\r\n"]).join(lines), tuple(secrets), tuple(kept))
