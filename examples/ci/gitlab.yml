# Add this to .gitlab-ci.yml, and put in where Ironhand's repository is. Set the masked variables LLM_API_KEY and
# GITLAB_TOKEN, which is a project access token with the role Developer and the scopes api and write_repository.
# Then run a pipeline with RESOLVE set to the address of an issue or a merge request.
#
# The job's container has no user namespaces, so the sandbox is Landlock, which needs Linux 6.2 on the runner.
ironhand:
  image: rust:1.95
  rules:
    - if: $RESOLVE
  resource_group: ironhand
  timeout: 2h
  variables:
    GIT_STRATEGY: none
    IRONHAND_REPOSITORY: https://example.org/ironhand.git
    IRONHAND_WEB: "off"
    LLM_MODEL: anthropic/claude-sonnet-5-5
  cache:
    key: ironhand
    paths: [.ironhand-bin]
    when: always
  script:
    - cargo install --locked --git "$IRONHAND_REPOSITORY" --root .ironhand-bin ironhand
    - .ironhand-bin/bin/ironhand resolve --verify "cargo test" --max-cost 5 -- "$RESOLVE"
