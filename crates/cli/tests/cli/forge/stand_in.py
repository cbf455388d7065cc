"""Plays GitHub Enterprise, GitLab or Bitbucket Cloud for one repository, with real git behind it.

Routes, fields, paging and refusals follow each one's API description. Lists have two items to a page. A test reads and
changes the state through POST /state.
"""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

KIND, FOLDER = sys.argv[1:]
GIT = ["git", f"--git-dir={FOLDER}/team/app.git"]
GIT_USER = {"github": "x-access-token", "gitlab": "oauth2", "bitbucket": "x-token-auth"}[KIND]
OAUTH = {"github": "/login/oauth", "gitlab": "/oauth", "bitbucket": "/site/oauth2"}[KIND]
IDS = {"owner": 1, "guest": 2}
NAMES = ["team/app", "team/docs", "team/site"]
CAUSE = "the cause of the failure"
state = {"token": "token-of-the-stand-in", "refresh": None, "refusals": [], "comments": [], "pulls": [], "failing": None}


def git(*arguments, text=None):
    return subprocess.run([*GIT, *arguments], input=text, text=True, check=True, stdout=subprocess.PIPE).stdout.strip()


def when(comment):
    return f"2026-01-01T00:00:{state['comments'].index(comment):02}Z"


def comments(on, in_threads=None):
    return [it for it in state["comments"] if it["on"] == on and in_threads in (None, "thread" in it)]


def threads():
    return [it for it in comments("pull", True) if it["thread"] == it["id"]]


def add_comment(on, text, thread=None):
    comment = {"id": 100 + len(state["comments"]), "author": "owner", "on": on, "text": text}
    state["comments"].append(comment | ({"thread": int(thread)} if thread else {}))
    return {"id": comment["id"]}


def add_pull(title, body, branch, base, draft):
    git("rev-parse", "--verify", branch)
    pull = {"number": 2 + len(state["pulls"]), "title": title, "body": body, "branch": branch, "base": base, "draft": draft}
    state["pulls"].append(pull)
    return pull


def pull_of(number, **changes):
    pull = next(it for it in state["pulls"] if it["number"] == int(number))
    pull.update(changes)
    return pull


def github(query, body):
    def pull(it):
        head = {"ref": it["branch"], "sha": git("rev-parse", it["branch"]), "repo": {"id": 1 + it.get("fork", 0)}}
        ends = {"head": head, "base": {"ref": it["base"], "repo": {"id": 1}}}
        return {"state": "open", **it, **ends, "html_url": f"{URL}/team/app/pull/{it['number']}"}

    def comment(it):
        reply = {"in_reply_to_id": it["thread"]} if it.get("thread", it["id"]) != it["id"] else {}
        return {"id": it["id"], "user": {"login": it["author"]}, "body": it["text"], "created_at": when(it), **reply}

    def graphql():
        start = int(body["variables"]["after"] or 0)
        place = {"path": "value", "line": 1, "originalLine": 1, "diffSide": "RIGHT"}
        nodes = [
            {**place, "isResolved": it["resolved"], "comments": {"nodes": [{"fullDatabaseId": str(it["id"])}]}}
            for it in threads()[start : start + 2]
        ]
        page = {"pageInfo": {"hasNextPage": start + 2 < len(threads()), "endCursor": str(start + 2)}, "nodes": nodes}
        return {"data": {"repository": {"pullRequest": {"reviewThreads": page}}}}

    def runs(commit):
        run = {"id": 7, "name": "tests", "conclusion": "failure", "output": {}, "app": {"slug": "github-actions"}}
        return {"check_runs": [run] if commit == state["failing"] else []}

    at, on = "/api/v3/repos/team/app", {"1": "issue", "2": "pull"}
    return {
        "GET /api/v3/user": lambda: {"login": "owner"},
        "GET /api/v3/user/repos": lambda: [{"full_name": name, "default_branch": "main"} for name in NAMES],
        f"GET {at}": lambda: {"full_name": "team/app", "default_branch": "main"},
        f"GET {at}/branches": lambda: [{"name": "main"}],
        f"GET {at}/collaborators/(\\w+)/permission": lambda name: {"permission": "admin" if name == "owner" else "read"},
        f"GET {at}/issues/1": lambda: {"title": "It is wrong", "body": None, "state": "open", "user": {"login": "guest"}},
        f"GET {at}/issues/([12])/comments": lambda number: [comment(it) for it in comments(on[number], False)],
        f"POST {at}/issues/([12])/comments": lambda number: add_comment(on[number], body["body"]),
        f"GET {at}/pulls": lambda: [pull(it) for it in state["pulls"] if query["head"] == f"team:{it['branch']}"],
        f"POST {at}/pulls": lambda: pull(add_pull(body["title"], body["body"], body["head"], body["base"], body["draft"])),
        f"GET {at}/pulls/(2)": lambda number: pull(pull_of(number)),
        f"PATCH {at}/pulls/(2)": lambda number: pull(pull_of(number, **body)),
        f"GET {at}/pulls/2/reviews": list,
        f"GET {at}/pulls/2/comments": lambda: [comment(it) for it in comments("pull", True)],
        f"POST {at}/pulls/2/comments/(\\d+)/replies": lambda thread: add_comment("pull", body["body"], thread),
        f"GET {at}/commits/\\w+/status": lambda: {"state": "pending", "statuses": []},
        f"GET {at}/commits/(\\w+)/check-runs": runs,
        f"GET {at}/actions/jobs/7/logs": lambda: "noise\n" * 5000 + CAUSE,
        "POST /api/graphql": graphql,
    }


def gitlab(query, body):
    def pull(it):
        branches = {"source_branch": it["branch"], "target_branch": it["base"], "sha": git("rev-parse", it["branch"])}
        projects = {"source_project_id": 1, "target_project_id": 1, "web_url": f"{URL}/team/app/-/merge_requests/2"}
        return {"iid": it["number"], "title": it["title"], "description": it["body"], "state": "opened", **branches, **projects}

    def note(it):
        author = {"id": IDS[it["author"]], "username": it["author"]}
        place = {"position": {"new_path": "value", "new_line": 1}, "resolved": it.get("resolved")} if "thread" in it else {}
        return {"id": it["id"], "body": it["text"], "author": author, "created_at": when(it), "system": False, **place}

    def discussions(kind):
        found = [{"id": str(it["id"]), "individual_note": True, "notes": [note(it)]} for it in comments(on[kind], False)]
        for first in threads() if on[kind] == "pull" else []:
            notes = [note(it) for it in comments("pull", True) if it["thread"] == first["id"]]
            found.append({"id": str(first["id"]), "individual_note": False, "notes": notes})
        return found

    def add():
        is_draft = body["title"].startswith("Draft:")
        return pull(add_pull(body["title"], body["description"], body["source_branch"], body["target_branch"], is_draft))

    def statuses(commit):
        return [{"id": 7, "name": "tests", "status": "failed", "allow_failure": False}] * (commit == state["failing"])

    at, on = "/api/v4/projects/team%2Fapp", {"issues/1": "issue", "merge_requests/2": "pull"}
    issue = {"title": "It is wrong", "description": None, "state": "opened", "author": {"id": 2, "username": "guest"}}
    return {
        "GET /api/v4/user": lambda: {"id": 1, "username": "owner"},
        "GET /api/v4/projects": lambda: [{"path_with_namespace": name, "default_branch": "main"} for name in NAMES],
        f"GET {at}": lambda: {"path_with_namespace": "team/app", "default_branch": "main"},
        f"GET {at}/repository/branches": lambda: [{"name": "main"}],
        f"GET {at}/members/all/1": lambda: {"access_level": 30},
        f"GET {at}/issues/1": lambda: issue,
        f"GET {at}/(issues/1|merge_requests/2)/discussions": discussions,
        f"POST {at}/(issues/1|merge_requests/2)/notes": lambda kind: add_comment(on[kind], body["body"]),
        f"GET {at}/merge_requests": lambda: [pull(it) for it in state["pulls"] if it["branch"] == query["source_branch"]],
        f"POST {at}/merge_requests": add,
        f"GET {at}/merge_requests/(2)": lambda number: pull(pull_of(number)),
        f"POST {at}/merge_requests/2/discussions/(\\d+)/notes": lambda thread: add_comment("pull", body["body"], thread),
        f"GET {at}/repository/commits/(\\w+)/statuses": statuses,
        f"GET {at}/jobs/7/trace": lambda: CAUSE,
    }


def bitbucket(query, body):
    def user(name):
        return {"display_name": name, "uuid": f"{{{IDS[name]}}}"}

    def pull(it):
        def end(branch):
            return {"branch": {"name": branch}, "commit": {"hash": git("rev-parse", branch)[:12]}, "repository": {"uuid": "{1}"}}

        ends = {"source": end(it["branch"]), "destination": end(it["base"])}
        links = {"html": {"href": f"{URL}/team/app/pull-requests/2"}}
        return {"id": it["number"], "title": it["title"], "summary": {"raw": it["body"]}, "state": "OPEN", "links": links, **ends}

    def comment(it):
        more = {"inline": {"path": "value", "to": 1}} if "thread" in it else {}
        more |= {"parent": {"id": it["thread"]}} if it.get("thread", it["id"]) != it["id"] else {}
        more |= {"resolution": {"type": "comment_resolution"}} if it.get("resolved") else {}
        return {"id": it["id"], "user": user(it["author"]), "content": {"raw": it["text"]}, "created_on": when(it), **more}

    def add():
        branch, base = (body[end]["branch"]["name"] for end in ["source", "destination"])
        return pull(add_pull(body["title"], body["description"], branch, base, body["draft"]))

    def statuses(commit):
        return [{"key": "tests", "state": "FAILED", "description": CAUSE}] * (state["failing"] or "").startswith(commit)

    def post(kind):
        return add_comment(on[kind], body["content"]["raw"], body.get("parent", {}).get("id"))

    at, on = "/2.0/repositories/team/app", {"issues/1": "issue", "pullrequests/2": "pull"}
    return {
        "GET /2.0/user": lambda: user("owner"),
        "GET /2.0/user/workspaces": lambda: [{"workspace": {"slug": "team"}}],
        "GET /2.0/repositories/team": lambda: [{"full_name": name, "mainbranch": {"name": "main"}} for name in NAMES],
        "GET /2.0/workspaces/team/permissions/repositories/app": lambda: [{"user": user("owner"), "permission": "write"}],
        f"GET {at}": lambda: {"full_name": "team/app", "mainbranch": {"name": "main"}},
        f"GET {at}/refs/branches": lambda: [{"name": "main"}],
        f"GET {at}/issues/1": lambda: {"title": "It is wrong", "content": {"raw": ""}, "state": "new", "reporter": user("guest")},
        f"GET {at}/(issues/1|pullrequests/2)/comments": lambda kind: [comment(it) for it in comments(on[kind])],
        f"POST {at}/(issues/1|pullrequests/2)/comments": post,
        f"GET {at}/pullrequests": lambda: [pull(it) for it in state["pulls"] if f'"{it["branch"]}"' in query["q"]],
        f"POST {at}/pullrequests": add,
        f"GET {at}/pullrequests/(2)": lambda number: pull(pull_of(number)),
        f"GET {at}/commit/(\\w+)/statuses": statuses,
    }


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, status, content, headers=()):
        content = content if isinstance(content, bytes) else (content if isinstance(content, str) else json.dumps(content)).encode()
        self.send_response(status)
        for name, value in [*headers, ("Content-Length", len(content))]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def refuse(self, status, message, headers=()):
        self.send(status, {"type": "error", "error": {"message": message}} if KIND == "bitbucket" else {"message": message}, headers)

    def answer(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(parse_qsl(url.query))
        if url.path == "/state":
            state.update(json.loads(body))
            return self.send(200, state)
        if url.path.startswith(OAUTH):
            return self.oauth(url.path, query or dict(parse_qsl(body.decode())))
        if url.path.startswith("/team/app.git/"):
            return self.git(url, body)
        if self.headers["Authorization"] != f"Bearer {state['token']}":
            return self.refuse(401, "Bad credentials")
        if state["refusals"]:
            return self.refuse_for_now(state["refusals"].pop(0))
        for route, serve in globals()[KIND](query, json.loads(body or "{}")).items():
            if match := re.fullmatch(route, f"{self.command} {url.path}"):
                found = serve(*match.groups())
                return self.page(url.path, query, found) if isinstance(found, list) else self.send(200, found)
        return self.refuse(404, "Not Found")

    do_GET = do_POST = do_PUT = do_PATCH = answer

    def refuse_for_now(self, how):
        if isinstance(how, int):
            return self.refuse(how, "Try later")
        if KIND != "github":
            return self.refuse(429, "Too many requests", [("Retry-After", 1)])
        reset = int(time.time()) + (3600 if how == "exhausted" else 1)
        return self.refuse(403, "API rate limit exceeded", [("x-ratelimit-remaining", 0), ("x-ratelimit-reset", reset)])

    def page(self, path, query, items):
        page = int(query.get("page", 1))
        own, has_more = items[2 * page - 2 : 2 * page], len(items) > 2 * page
        following = f"{URL}{path}?{urlencode({**query, 'page': page + 1})}"
        if KIND == "bitbucket":
            return self.send(200, {"values": own} | ({"next": following} if has_more else {}))
        return self.send(200, own, [("Link", f'<{URL}{path}?page=1>; rel="first", <{following}>; rel="next"')] * has_more)

    def oauth(self, path, fields):
        if path.endswith("authorize"):
            state["challenge"] = fields["code_challenge"]
            return self.send(302, "", [("Location", f"{fields['redirect_uri']}?code=granted&state={fields['state']}")])
        digest = hashlib.sha256(fields.get("code_verifier", "").encode()).digest()
        has_code = fields.get("code") == "granted" and base64.urlsafe_b64encode(digest).decode().rstrip("=") == state["challenge"]
        is_known = self.headers["Authorization"] == "Basic YXBwOg==" if KIND == "bitbucket" else fields.get("client_id") == "app"
        if not is_known or not (has_code or fields.get("refresh_token", "") == state["refresh"]):
            return self.send(200 if KIND == "github" else 400, {"error": "invalid_grant"})
        state.update(token=os.urandom(16).hex(), refresh=os.urandom(16).hex())
        return self.send(200, {"access_token": state["token"], "refresh_token": state["refresh"], "expires_in": 7200})

    def git(self, url, body):
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"{GIT_USER}:{state['token']}".encode()).decode():
            return self.send(401, "", [("WWW-Authenticate", "Basic")])
        request = {"REQUEST_METHOD": self.command, "PATH_INFO": url.path, "QUERY_STRING": url.query, "REMOTE_USER": "owner"}
        site = {"GIT_PROJECT_ROOT": FOLDER, "GIT_HTTP_EXPORT_ALL": "1", "CONTENT_TYPE": self.headers.get("Content-Type", "")}
        ran = subprocess.run(["git", "http-backend"], input=body, env=os.environ | request | site, stdout=subprocess.PIPE, check=False)
        head, content = ran.stdout.split(b"\r\n\r\n", 1)
        return self.send(200, content, [line.split(": ", 1) for line in head.decode().split("\r\n")])


os.makedirs(f"{FOLDER}/team/app.git")
git("init", "--quiet", "--bare", "--initial-branch=main")
blob = git("hash-object", "-w", "--stdin", text="wrong\n")
tree = git("mktree", text=f"100644 blob {blob}\tvalue\n")
git("branch", "main", git("-c", "user.name=owner", "-c", "user.email=owner@example.invalid", "commit-tree", "-m", "Begin", tree))
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
URL = f"http://127.0.0.1:{server.server_port}"
print(URL, flush=True)
server.serve_forever()
