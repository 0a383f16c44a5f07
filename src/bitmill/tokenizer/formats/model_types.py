"""Which tokenizer class AutoTokenizer chooses for a folder, as of transformers 5.27.

A class is named without its suffix: "Bert" stands for BertTokenizer and BertTokenizerFast.
"""

GENERIC = "PreTrained"  # the class that runs a tokenizer.json as it is

# The values of `model_type` in config.json that have each class.
_TYPES_BY_CLASS = {
    GENERIC: """
        arctic aria beam bigbird_pegasus canary chatlm cohere_asr ernie4_5 ernie4_5_moe flex_olmo
        fuyu glm glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe glm_image glmasr got_ocr2 gpt_bigcode
        granite granitemoe granitemoehybrid granitemoeshared h2ovl_chat hyperclovax hyperclovax_vlm
        internlm2 internlm3 iquestcoder jamba kimi_k25 kimi_linear kosmos-2 llava llava_next
        mimo_v2_flash minicpm3 minicpm_ocr minicpmv minicpmv4_6 minicpmv4_7 minimax_m2 ministral
        ministral3 mistral mistral3 mistral_large4 mixtral modernbert modernbert-decoder molmo
        molmo2 nemotron nystromformer olmo2 olmo3 olmo_hybrid opencua openvla paddleocr_vl
        pegasus_x persimmon phi3 phi3_v phimoe pix2struct pixtral smolvlm stablelm step3_vl umt5
        vipllava voxtral voxtral_realtime xlm-roberta-xl
    """,
    "Albert": "albert yoso",
    "Bart": "florence2",
    "Bartpho": "bartpho",
    "Bert": """
        align bark bert blip bros chinese_clip convbert distilbert electra ernie flava git
        grounding-dino layoutlm megatron-bert mm-grounding-dino nezha nomic_bert qdqbert realm
        retribert squeezebert tvp vilt visual_bert
    """,
    "BertJapanese": "bert-japanese",
    "BigBird": "big_bird",
    "Blenderbot": "blenderbot",
    "Camembert": "camembert",
    "CLIP": """
        aimv2 clip clipseg groupvit omdet-turbo oneformer owlv2 owlvit sam3 sam3_video xclip
    """,
    "CodeLlama": "code_llama",
    "Cohere": "aya_vision cohere cohere2",
    "CpmAnt": "cpmant",
    "Deberta": "deberta",
    "DebertaV2": "deberta-v2",
    "DPRQuestionEncoder": "dpr",
    "Ergo": "ergo",
    "Esm": "esm",
    "FNet": "fnet",
    "Funnel": "funnel",
    "Gemma": """
        diffusion_gemma gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma
        shieldgemma2 t5gemma zaya
    """,
    "GPT2": """
        blip-2 codegen dbrx emu3 gpt2 gpt_neo gptj hyperclovax_vision_v2 instructblip
        instructblipvideo jais2 opt phi starcoder2
    """,
    "GPTNeoX": "falcon_mamba gpt_neox mamba mamba2 mpt olmo olmoe rwkv xlstm",
    "LayoutLMv3": "layoutlmv3",
    "LayoutXLM": "layoutxlm",
    "LED": "led",
    "Llama": "idefics idefics2",
    "Luke": "luke",
    "Lxmert": "lxmert",
    "M2M100": "m2m_100",
    "MBart": "mbart",
    "MBart50": "mbart50",
    "MLuke": "mluke",
    "MobileBert": "mobilebert",
    "MPNet": "mpnet",
    "Mvp": "mvp",
    "Nllb": "nllb nllb-moe",
    "Pegasus": "pegasus",
    "PLBart": "plbart",
    "Qwen2": """
        audioflamingo3 colqwen2 cosmos3_omni dots3_note fun_asr_nano hunyuan_vl internvl
        lighton_ocr llava_onevision1_5 moss_transcribe_diarize ovis2 qianfan_ocr qwen2 qwen2_5_omni
        qwen2_5_vl qwen2_audio qwen2_moe qwen2_vl qwen3 qwen3_asr qwen3_moe qwen3_next
        qwen3_omni_moe qwen3_vl qwen3_vl_moe vibevoice
    """,
    "Qwen3_5": """
        qwen3_5 qwen3_5_moe qwen3_5_moe_text qwen3_5_text qwen4 qwen4_exp qwen4_moe qwen4_moe_text
        qwen4_text
    """,
    "RemBert": "rembert",
    "Roberta": """
        bart bridgetower clap data2vec-text ibert lilt longformer mega mra roberta
        roberta-prelayernorm
    """,
    "RoCBert": "roc_bert",
    "RoFormer": "roformer",
    "SeamlessM4T": "seamless_m4t seamless_m4t_v2",
    "Siglip": "siglip",
    "Siglip2": "siglip2",
    "Speech2Text": "speech_to_text",
    "T5": "mt5 musicgen musicgen_melody switch_transformers t5",
    "Whisper": "whisper",
    "XGLM": "xglm",
    "XLMRoberta": "gte jina_embeddings_v3 metaclip_2 trocr xlm-roberta xmod",
    "XLNet": "xlnet",
}
CLASS_BY_TYPE = {kind: name for name, kinds in _TYPES_BY_CLASS.items() for kind in kinds.split()}

# Many published models of these types declare a wrong class, so transformers ignores it.
_TYPES_THAT_OVERRULE = {
    "hyperclovax_vision_v2",
    "qwen2",
    "qwen3_5",
    "qwen3_5_moe",
    "qwen3_5_moe_text",
    "qwen4_exp",
    "siglip2",
}


def short_name(tokenizer_class: str) -> str:
    """The name of a class without its suffix."""
    if tokenizer_class in ("TokenizersBackend", "PythonBackend", "MistralCommonBackend"):
        return GENERIC
    return tokenizer_class.removesuffix("Fast").removesuffix("Tokenizer")


def choose_class(declared: str | None, model_type: str | None) -> str | None:
    """Choose a folder's class from its declared class and model type, or None if neither helps."""
    of_type = CLASS_BY_TYPE.get(model_type or "")
    if declared is None or of_type == GENERIC or model_type in _TYPES_THAT_OVERRULE:
        return of_type
    return declared
