# Copy this to .github/workflows/ironhand.yml, put in where Ironhand's repository is, and add the secret LLM_API_KEY.
# The repository's settings must let Actions create pull requests.
name: Ironhand

on:
  issues:
    types: [labeled]
  issue_comment:
    types: [created]
  pull_request_review:
    types: [submitted]
  pull_request_review_comment:
    types: [created]

permissions:
  actions: read
  checks: read
  statuses: read
  contents: write
  issues: write
  pull-requests: write

jobs:
  resolve:
    # The action itself then checks that whoever asked has write access.
    if: >-
      github.event.label.name == 'fix-me' ||
      (contains(github.event.comment.body || github.event.review.body, '@ironhand') &&
      !contains(github.event.comment.body || github.event.review.body, '[//]: # (ironhand') &&
      contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association || github.event.review.author_association))
    runs-on: ubuntu-latest
    concurrency: ironhand-${{ github.event.issue.number || github.event.pull_request.number }}
    steps:
      - uses: OWNER/ironhand@main
        with:
          model: anthropic/claude-sonnet-5-5
          api-key: ${{ secrets.LLM_API_KEY }}
          verify: npm ci && npm test
