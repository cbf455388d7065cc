name: Ironhand
description: Turns an issue into a pull request, or addresses a pull request's review and failing checks.

inputs:
  model:
    description: As provider/name.
    required: true
  api-key:
    description: The model's key.
    required: true
  base-url:
    description: The model's address, if it is not the provider's own.
  verify:
    description: A command that has to pass before anything is pushed.
  max-cost:
    description: The most that the run may cost, in US dollars, or none.
    default: "5"
  max-steps:
    description: The most steps that it may take.
  image:
    description: A Docker image with bash and git to work in. The default is a sandbox on the runner.
  base:
    description: The branch to begin from and merge into. The default is the repository's own.
  ready:
    description: Open the pull request as ready for review, and not as a draft.
    default: "false"
  url:
    description: The issue or pull request. The default is that of the event.
    default: ${{ github.event.issue.html_url || github.event.pull_request.html_url }}
  token:
    description: A token that can write contents, issues and pull requests, and read checks.
    default: ${{ github.token }}

outputs:
  outcome:
    description: opened, pushed, answered, needless or failed.
    value: ${{ steps.resolve.outputs.outcome }}
  pull-request:
    description: The pull request's address, if there is one.
    value: ${{ steps.resolve.outputs.pull-request }}

runs:
  using: composite
  steps:
    - id: sources
      shell: bash
      working-directory: ${{ github.action_path }}
      run: echo "digest=$(find Cargo.* crates -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum | cut -c-32)" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/ironhand
        key: ironhand-${{ runner.os }}-${{ runner.arch }}-${{ steps.sources.outputs.digest }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        rustup toolchain install 1.95.0 --profile minimal
        IRONHAND_WEB=off cargo +1.95.0 install --locked --path crates/cli --root "$RUNNER_TEMP/ironhand"
    # Before the agent runs, so that a run which fails does not cost the next one a build.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/ironhand
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - shell: bash
      run: command -v bwrap || { sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap; }
    - id: resolve
      shell: bash
      env:
        LLM_MODEL: ${{ inputs.model }}
        LLM_API_KEY: ${{ inputs.api-key }}
        LLM_BASE_URL: ${{ inputs.base-url }}
        GITHUB_TOKEN: ${{ inputs.token }}
        RESOLVE_URL: ${{ inputs.url }}
        RESOLVE_VERIFY: ${{ inputs.verify }}
        RESOLVE_MAX_COST: ${{ inputs.max-cost }}
        RESOLVE_MAX_STEPS: ${{ inputs.max-steps }}
        RESOLVE_IMAGE: ${{ inputs.image }}
        RESOLVE_BASE: ${{ inputs.base }}
        RESOLVE_READY: ${{ inputs.ready }}
      run: PATH=$RUNNER_TEMP/ironhand/bin:$PATH "$GITHUB_ACTION_PATH/scripts/action"
