"""Asks an SGLang server for JSON. Usage: with_sglang.py [URL]

Install toksieve[sglang], and start the server with `--grammar-backend toksieve`. The requests are
SGLang's ordinary ones.
"""

import json
import sys
from urllib.request import Request, urlopen

PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 20},
        "age": {"type": "integer", "minimum": 0, "maximum": 120},
    },
    "required": ["name", "age"],
    "additionalProperties": False,
}

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:30000"
body = {
    "model": "default",
    "messages": [{"role": "user", "content": "As JSON: Ada Lovelace died at 36."}],
    "response_format": {"type": "json_schema", "json_schema": {"name": "person", "schema": PERSON}},
    "temperature": 0,
}
headers = {"Content-Type": "application/json"}
with urlopen(Request(f"{url}/v1/chat/completions", json.dumps(body).encode(), headers)) as response:
    print(json.load(response)["choices"][0]["message"]["content"])
