# shellcheck shell=bash
# An OpenHands with the old layout of conversation folders, to write those that `ironhand import` is tested on.

export IRONHAND_OPENHANDS_LEGACY=$RIGS/openhands-legacy
# Of its dependencies, only those that write_legacy.py needs: fewer than half.
modern_environment "$IRONHAND_OPENHANDS_LEGACY" --no-deps openhands-ai==0.62.0 \
    aiohappyeyeballs==2.7.1 aiohttp==3.12.15 aiosignal==1.4.0 annotated-doc==0.0.7 annotated-types==0.8.0 \
    anyio==4.9.0 attrs==26.1.0 authlib==1.10.0 backports.zstd==1.9.0 beartype==0.23.1 beautifulsoup4==4.15.0 \
    binaryornot==0.4.4 boto3==1.45.8 botocore==1.45.8 browsergym-core==0.13.3 cachetools==5.5.2 \
    certifi==2026.10.19.post1 cffi==2.1.1 chardet==7.7.0 charset-normalizer==3.5.3 click==8.5.1 cloudpickle==3.1.3 \
    cobble==0.1.4 cronsim==2.9 cryptography==51.0.1 defusedxml==0.7.1 deprecated==3.0.1 dirhash==0.5.0 distro==1.9.0 \
    docker==7.2.0 durationpy==0.12 email-validator==2.4.0 exceptiongroup==1.3.2 farama-notifications==0.0.6 \
    fastapi==0.163.2 fastmcp==2.14.7 fastuuid==0.14.0 frozenlist==1.8.0 google-api-core==2.33.0 google-auth==2.63.7 \
    google-cloud-core==2.9.2 google-cloud-storage==3.18.2 google-resumable-media==2.11.1 \
    googleapis-common-protos==1.75.0 greenlet==3.5.6 grep-ast==0.9.0 grpcio==1.86.1 grpcio-status==1.71.2 \
    gymnasium==1.4.0 h11==0.16.0 httpcore==1.0.9 httpx==0.29.0 httpx-aiohttp==0.1.12 httpx-sse==0.4.3 httpx2==2.6.0 \
    idna==3.22 importlib_metadata==10.2.0 jinja2==3.1.6 jiter==0.21.0 jmespath==1.1.0 joserfc==1.8.0 \
    json_repair==0.64.10 jsonref==1.1.0 jsonschema==4.26.0 jsonschema-specifications==2025.9.1 kubernetes==33.1.0 \
    lazy-importer==0.1.0 litellm==1.77.7 lxml==6.2.1 mammoth==1.13.1 markdownify==1.2.4 markupsafe==3.0.4 mcp==1.30.0 \
    multidict==6.9.1 numpy==2.5.5 oauthlib==4.0.1 openai==1.99.9 openhands-aci==0.3.2 opentelemetry-api==1.45.2 \
    orjson==3.13.0 packaging==26.4 pandas==3.1.2 pathspec==0.12.1 pdfminer.six==20260107 pillow==11.3.0 \
    platformdirs==4.16.0 playwright==1.66.1 propcache==0.5.4 protobuf==5.29.6 psutil==7.2.2 puremagic==2.3.0 \
    py-key-value-aio==0.3.0 py-key-value-shared==0.3.0 pydantic==2.14.4 pydantic-settings==2.16.4 \
    pydantic_core==2.50.5 pydocket==0.36.1 pydub==0.25.1 pygments==2.21.1 pylatexenc==2.11 pyparsing==3.3.4 \
    pypdf2==3.0.1 python-dateutil==4.0.0 python-docx==1.2.0 python-dotenv==1.2.4 python-frontmatter==1.3.0 \
    python-json-logger==3.3.0 python-multipart==0.0.37 python-pptx==1.0.2 pyyaml==6.0.5 rapidfuzz==3.14.7 \
    redis==6.4.0 referencing==0.37.0 regex==2026.12.23 requests==2.34.2 requests-oauthlib==2.0.0 rich==15.0.0 \
    rpds-py==2026.9.1 s3transfer==0.19.5 scantree==0.0.4 setuptools==84.2.1 six==1.17.0 sniffio==1.3.1 \
    soupsieve==4.1.6 speechrecognition==3.18.0 sse-starlette==3.0.3 starlette==0.48.0 tenacity==9.1.4 \
    termcolor==3.4.0 tiktoken==0.14.0 tokenizers==1.0.0 toml==0.10.2 tornado==6.6.2 tree-sitter==0.24.0 \
    tree-sitter-c-sharp==0.25.0 tree-sitter-embedded-template==0.25.0 tree-sitter-language-pack==0.7.3 \
    tree-sitter-yaml==0.7.2 typing-inspection==0.4.5 typing_extensions==4.16.0 uncalled-for==0.7.0 urllib3==2.8.1 \
    uvicorn==0.58.0 watchfiles==1.3.0 websocket-client==1.9.2 whatthepatch==1.0.7 wrapt==1.17.3 yarl==1.25.1 \
    youtube-transcript-api==1.2.6 zipp==4.1.2
