"""Downloads a SmolLM2 model and packs it for llama.cpp, without torch. See docs/model.md.

Runs in an environment of its own, with huggingface_hub, gguf and numpy:

    python make_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct model.gguf
"""

import json
import struct
import sys
from pathlib import Path

import gguf
import numpy
from huggingface_hub import hf_hub_download


def read_weights(path):
    """Yields each bfloat16 tensor of a safetensors file as float32."""
    with path.open("rb") as file:
        (header_size,) = struct.unpack("<Q", file.read(8))
        for name, entry in json.loads(file.read(header_size)).items():
            if name == "__metadata__":
                continue
            if entry["dtype"] != "BF16":
                sys.exit(f"{name} is {entry['dtype']}, and only BF16 can be read")
            first, last = entry["data_offsets"]
            file.seek(8 + header_size + first)
            # A bfloat16 is the upper half of a float32.
            halves = numpy.zeros(((last - first) // 2, 2), "<u2")
            halves[:, 1] = numpy.frombuffer(file.read(last - first), "<u2")
            yield name, halves.view("<f4").reshape(entry["shape"])


def pair_rotary_rows(matrix, head_size):
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    within_head = [row for low in range(head_size // 2) for row in (low, low + head_size // 2)]
    return matrix[[head + row for head in range(0, len(matrix), head_size) for row in within_head]]


def describe_tokenizer(writer, config, tokenizer, chat_template):
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    control = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges([" ".join(m) if isinstance(m, list) else m for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat_template)


def main(repository, target):
    def document(name):
        return json.loads(Path(hf_hub_download(repository, name)).read_text())

    config = document("config.json")
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer = gguf.GGUFWriter(target, "llama")
    for add, key in (
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ):
        add(config[key])
    writer.add_rope_dimension_count(head_size)
    describe_tokenizer(writer, config, document("tokenizer.json"), document("tokenizer_config.json")["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in read_weights(Path(hf_hub_download(repository, "model.safetensors"))):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = pair_rotary_rows(weights, head_size)
        # Not quantised: conda-forge's build has no fast kernels for that, and hands float32 straight to BLAS.
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), weights)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
