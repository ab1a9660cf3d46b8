"""Answers any prompt of either engine in the form that it asks for, and the same prompt in the same way."""

import json
import re

from model_server import PNG, text_of

CODE = {"python": "def total(items):\n    return sum(items)", "sql": "SELECT 1;"}


def reply(body):
    messages = body["messages"]
    if re.search("image|flux", body["model"]):
        image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
        return {"message": {"role": "assistant", "content": "", "images": [image]}}
    if body.get("tools") and not any(message["role"] == "tool" for message in messages):
        tool = body["tools"][0]["function"]
        arguments = json.dumps(instance(tool["parameters"], tool["parameters"]))
        call = {"id": "call_1", "type": "function", "function": {"name": tool["name"], "arguments": arguments}}
        return {"message": {"role": "assistant", "content": None, "tool_calls": [call]}, "finish_reason": "tool_calls"}
    prompt = "\n".join(text_of(message) for message in messages if message["role"] == "user")
    if schema := schema_in(prompt):
        return f"```json\n{json.dumps(instance(schema, schema))}\n```"
    if found := re.findall(r"^\* .*?\b(python|sql)\b.*(?:\n\* .*)*\s*\Z", prompt, re.MULTILINE):
        return f"```{found[0]}\n{CODE[found[0]]}\n```"
    return "A plain answer."


def schema_in(prompt):
    found = re.findall(r"<response_schema>\s*(\{.*?\})\s*</response_schema>", prompt, re.DOTALL)
    return json.loads(found[-1]) if found else None


def instance(schema, root):
    if "$ref" in schema:
        return instance(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "const" in schema or "enum" in schema:
        return schema["enum"][-1] if "enum" in schema else schema["const"]
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return instance(options[0], root)
    kind = schema.get("type")
    if kind == "object":
        return {name: instance(inner, root) for name, inner in schema.get("properties", {}).items()}
    if kind == "array":
        return [instance(schema.get("items", {}), root)] * max(1, schema.get("minItems", 1))
    if kind in ("integer", "number"):
        least = schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1)
        return int(least) if kind == "integer" else float(least)
    return True if kind == "boolean" else "text".ljust(schema.get("minLength", 0), "s")
