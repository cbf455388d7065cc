"""Drives a server with the unmodified OpenHands SDK. Arguments: URL CASE..., or `write FOLDER` for a local conversation."""

import json
import logging
import os
import sys
import threading
import time
import uuid
from pathlib import Path

import httpx
from openhands.sdk import (
    LLM,
    Agent,
    AgentContext,
    Conversation,
    RemoteWorkspace,
    Tool,
    Workspace,
)
from openhands.sdk.context import KeywordTrigger, Skill
from openhands.sdk.context.condenser import LLMSummarizingCondenser
from openhands.sdk.conversation.exceptions import ConversationRunError
from openhands.sdk.conversation.impl.remote_conversation import RemoteConversation
from openhands.sdk.conversation.state import ConversationState
from openhands.sdk.hooks import HookConfig
from openhands.sdk.security import (
    AlwaysConfirm,
    ConfirmRisky,
    LLMSecurityAnalyzer,
    NeverConfirm,
)
from openhands.sdk.tool.client_tool import ClientToolSpec
from openhands.tools import (  # noqa: F401
    apply_patch,
    file_editor,
    glob,
    grep,
    task,
    task_tracker,
    terminal,
)
from websockets.sync.client import connect

HERE, KEY = Path.cwd(), os.environ.get("SESSION_API_KEY")
complaints = []


class Complaints(logging.Handler):
    """The client only logs a frame that it cannot read."""

    def emit(self, record):
        if record.exc_info and record.funcName != "_send_request":
            complaints.append(self.format(record))


def model(**more):
    env = os.environ
    return LLM(**{"model": "openai/gpt-4o", "api_key": env["LLM_API_KEY"], "base_url": env["LLM_BASE_URL"], "usage_id": "agent", **more})


def remote(folder):
    return Workspace(host=sys.argv[1], api_key=KEY, working_dir=str(HERE / folder))


def begin(folder, tools=("terminal", "file_editor"), agent=None, **more):
    agent = Agent(**{"llm": model(), "tools": [Tool(name=name) for name in tools], **(agent or {})})
    return Conversation(agent=agent, workspace=remote(folder), visualizer=None, **more)


def shell(command):
    return ["terminal", {"command": command}]


def say(conversation, *replies, words=""):
    conversation.send_message(f"do: {json.dumps(replies)}\n{words}")


def run(conversation, status="finished"):
    # Without a snapshot at the end, the client would go on polling for 30 s.
    conversation.run(timeout=25)
    assert conversation.state.execution_status.value == status, conversation.state.execution_status


def of_kind(conversation, kind):
    return [event for event in conversation.state.events if event.kind == kind]


def results(conversation):
    return [event.observation.text for event in of_kind(conversation, "ObservationEvent")]


def fails(says, work):
    try:
        work()
    except httpx.HTTPStatusError as error:
        assert says in error.response.text, error.response.text
    except ConversationRunError as error:
        assert says in str(error), error
    else:
        raise AssertionError(f"nothing failed with: {says}")


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def every_tool_has_its_class():
    tools = ["terminal", "file_editor", "task_tracker", "glob", "grep", "apply_patch", "task_tool_set"]
    streamed, words = [], []
    conversation = begin("tools", tools, {"llm": model(stream=True)}, callbacks=[streamed.append], token_callbacks=[words.append])
    calls = {
        "Terminal": shell("git rev-parse --is-inside-work-tree; (exit 3)"),
        "FileEditor": ["file_editor", {"command": "create", "path": "a.txt", "file_text": "one\n"}],
        "TaskTracker": ["task_tracker", {"command": "plan", "task_list": [{"title": "A", "status": "done"}]}],
        "Glob": ["glob", {"pattern": "*.txt"}],
        "Grep": ["grep", {"pattern": "one"}],
        "ApplyPatch": ["apply_patch", {"patch": "*** Begin Patch\n*** Add File: b.txt\n+b\n*** End Patch"}],
        "Task": ["task", {"prompt": "do: []"}],
        "Think": ["think", {"thought": "Hm."}],
        "MCPTool": ["file_editor", {"command": "view", "path": "a.txt", "unheard_of": 1}],
        "Finish": ["finish", {"message": "Over."}],
    }
    say(conversation, [["absent", {}]], *([call] for call in calls.values()))
    run(conversation)
    actions = [event.action for event in of_kind(conversation, "ActionEvent")]
    observations = [event.observation for event in of_kind(conversation, "ObservationEvent")]
    assert actions[0] is None and "no tool named" in of_kind(conversation, "AgentErrorEvent")[0].error
    assert [it.kind for it in actions[1:]] == [f"{name}Action" for name in calls], actions
    assert [it.kind for it in observations] == [f"{name}Observation" for name in calls], observations
    assert (observations[0].exit_code, observations[0].text[:4], observations[3].files) == (3, "true", ["a.txt"]), observations
    assert [it.id for it in streamed if it.kind == "ObservationEvent"] == [it.id for it in of_kind(conversation, "ObservationEvent")]

    say(conversation)
    run(conversation)
    assert "".join(chunk.choices[0].delta.content for chunk in words) == "All done."
    metrics = conversation.conversation_stats.get_combined_metrics()
    assert metrics.accumulated_cost > 0 and metrics.accumulated_token_usage.prompt_tokens > 0
    assert conversation.state.agent.llm.api_key is None


def slow_callbacks():
    delays = iter([1])
    conversation = begin("slow", callbacks=[lambda _: time.sleep(next(delays, 0.05))])
    conversation.set_confirmation_policy(NeverConfirm())
    for _ in range(3):
        say(conversation, [shell("sleep 0.5")])
        run(conversation)


def totals_on_the_way():
    totals = []

    def note_total(event):
        if event.kind == "ActionEvent":
            totals.append(conversation.conversation_stats.get_combined_metrics().accumulated_cost)

    conversation = begin("totals", callbacks=[note_total])
    say(conversation, [shell("true")])
    run(conversation)
    assert len(totals) == 1 and totals[0] > 0, totals


def confirmation():
    conversation = begin("confirm")
    conversation.set_confirmation_policy(AlwaysConfirm())
    say(conversation, [shell("touch a"), shell("touch b")], [shell("touch c")], [shell("touch d")], [shell("rm -rf ~/x")])
    run(conversation, "waiting_for_confirmation")
    assert len(ConversationState.get_unmatched_actions(conversation.state.events)) == 2
    assert conversation.state.confirmation_policy == AlwaysConfirm() and not (HERE / "confirm/a").exists()
    run(conversation, "waiting_for_confirmation")

    conversation.reject_pending_actions("Not c.")
    wait_until(lambda: conversation.state.execution_status.value == "idle")
    assert [(it.rejection_reason, it.rejection_source) for it in of_kind(conversation, "UserRejectObservation")] == [("Not c.", "user")]
    conversation.set_security_analyzer(LLMSecurityAnalyzer())
    conversation.set_confirmation_policy(ConfirmRisky())
    run(conversation, "waiting_for_confirmation")
    assert sorted(path.name for path in (HERE / "confirm").glob("?")) == ["a", "b", "d"]
    conversation.set_confirmation_policy(NeverConfirm())
    run(conversation)


def failures():
    conversation = begin("failures", max_iteration_per_run=2)
    say(conversation, [["refuse", {}]])
    fails("not today", lambda: conversation.run(timeout=25))
    say(conversation, *([shell(f"echo {step}")] for step in range(3)))
    fails("MaxIterationsReached", lambda: conversation.run(timeout=25))
    run(conversation)

    conversation = begin("failures")
    say(conversation, *[[shell("true")]] * 20)
    fails("stuck", lambda: conversation.run(timeout=25))


def steering():
    conversation = begin("steering")
    say(conversation, [shell("touch holding; until [ -e go ]; do sleep 0.01; done")], [shell("touch last; sleep 600")])
    conversation.run(blocking=False)
    wait_until((HERE / "steering/holding").exists)
    conversation.run(blocking=False)
    assert conversation.ask_agent("How is it going?") == "An aside."
    threading.Timer(1, (HERE / "steering/go").touch).start()
    conversation.pause()
    wait_until(lambda: conversation.state.execution_status.value == "paused")
    conversation.run(blocking=False)
    wait_until((HERE / "steering/last").exists)
    conversation.interrupt()
    wait_until(lambda: of_kind(conversation, "InterruptEvent"))
    assert len(of_kind(conversation, "PauseEvent")) == 1
    run(conversation)


def history():
    conversation = begin("history")
    say(conversation, [shell("echo one >> a; cat a")], [shell("echo two >> a")])
    run(conversation)
    first, own = of_kind(conversation, "ObservationEvent")[0].id, uuid.uuid4()
    fork = conversation.fork(conversation_id=own, title="Other", tags={"kind": "fork"}, from_event_id=first)
    assert fork.id == own and len(results(fork)) == 1
    for each in (fork, conversation):
        if each is conversation:
            each.navigate_to(first)
        run(each)
    assert (HERE / "history/a").read_text() == "one\ntwo\ntwo\ntwo\n"
    conversation.set_title("Renamed")
    assert [it.state.refresh_from_server()["title"] for it in (conversation, fork)] == ["Renamed", "Other"]


def attaching():
    own = uuid.uuid4()
    conversation = begin("attach", conversation_id=own, delete_on_close=False)
    say(conversation, *([shell(f"echo {step}")] for step in range(55)))
    run(conversation)
    conversation.close()
    for again in (RemoteConversation.attach(remote("attach"), own, visualizer=None), begin("attach", conversation_id=own)):
        assert results(again) == results(conversation) and len(results(again)) == 55
        stamps = [event.timestamp for event in again.state.events]
        assert stamps == sorted(set(stamps))
    again.close()
    assert remote("attach").client.get(f"/api/conversations/{own}").status_code == 404
    assert results(begin("attach", conversation_id=own)) == []


def large_events():
    streamed = []
    conversation = begin("large", agent={"llm": model(max_input_tokens=2_000_000)}, callbacks=[streamed.append])
    say(conversation, words="é" * 600_000)
    wait_until(lambda: any(event.kind == "MessageEvent" for event in streamed))
    assert "bytes left out" in of_kind(conversation, "MessageEvent")[0].llm_message.content[0].text


def extensions():
    skills = [
        Skill(name="style", content="Always be brief."),
        Skill(name="deploy", content="Deploys need a ticket.", trigger=KeywordTrigger(keywords=["deploy"])),
    ]
    context = AgentContext(skills=skills, system_message_suffix="Sign as Pat.", user_message_suffix="Be quick.")
    server = {"command": "python3", "args": [str(HERE / "notes.py"), "log", "add"]}
    guard = {"matcher": "terminal", "hooks": [{"command": "grep -q forbidden && { echo No. >&2; exit 2; }; true"}]}
    notify = ClientToolSpec(name="notify", description="Tells.", parameters={"type": "object", "properties": {"text": {"type": "string"}}})
    conversation = begin(
        "",
        agent={"agent_context": context, "mcp_config": {"notes": server}},
        hook_config=HookConfig.from_dict({"PreToolUse": [guard]}),
        client_tools=[notify],
        secrets={"GIVEN": "dummy-given-value"},
    )
    conversation.update_secrets(remote("").get_secrets())
    calls = [["notes__add", {"a": 40, "b": 2}], shell("echo $GIVEN $STORED"), ["notify", {"text": "Hi."}], shell("echo forbidden")]
    say(conversation, *([call] for call in calls), words="Now deploy.")
    run(conversation)
    added, echoed, _ = results(conversation)
    assert "42" in added and "<secret:GIVEN> <secret:STORED>" in echoed, (added, echoed)
    assert of_kind(conversation, "ActionEvent")[2].action.text == "Hi."
    assert [(it.rejection_reason, it.rejection_source) for it in of_kind(conversation, "UserRejectObservation")] == [("No.", "hook")]

    reviewer = {"name": "reviewer", "description": "Reviews.", "tools": ["terminal"], "system_prompt": "You review."}
    agent = Agent(llm=model(), tools=[Tool(name="task_tool_set")], system_prompt="A {{ plain }} prompt.")
    body = {"agent": agent.model_dump(mode="json", context={"expose_secrets": True}), "agent_definitions": [reviewer]}
    made = remote("").client.post("/api/conversations", json=body).raise_for_status().json()
    conversation = RemoteConversation.attach(remote(""), made["id"], visualizer=None)
    say(conversation, [["task", {"prompt": "do: []", "subagent_type": "reviewer"}]])
    run(conversation)
    assert "All done." in results(conversation)[0]


def condenser():
    summariser = LLMSummarizingCondenser(llm=model(model="openai/gpt-4o-mini", usage_id="condenser"), max_size=12, keep_first=2)
    conversation = begin("condense", agent={"condenser": summariser})
    say(conversation, *([shell(f"seq {step} 400")] for step in range(4)))
    run(conversation)
    conversation.condense()
    wait_until(lambda: of_kind(conversation, "Condensation"))
    summary = of_kind(conversation, "Condensation")[0]
    assert "An aside." in summary.summary and of_kind(conversation, "ActionEvent")[0].id in summary.forgotten_event_ids


def servers_own_settings():
    workspace = remote("own")
    llm = workspace.get_llm()
    assert llm.api_key is None and workspace.alive and workspace.get_server_info()["title"] == "Ironhand"
    conversation = begin("own", agent={"llm": llm})
    say(conversation)
    run(conversation)
    assert workspace.client.get("/api/settings/secrets/STORED").status_code == 403 and workspace.get_mcp_config() == {}
    workspace.file_upload(b"---\ntriggers: [ship]\n---\nUse make.", HERE / "own/.openhands/skills/ship.md")
    skills, _ = workspace.load_skills_from_agent_server(load_public=False)
    assert [(it.name, it.content, it.trigger.keywords) for it in skills] == [("ship", "Use make.", ["ship"])], skills


def refusals():
    fails("the tool `my_python_tool`", lambda: begin("no", ["my_python_tool"]))
    fails("`top_p`", lambda: begin("no", agent={"llm": model(top_p=0.5)}))
    fails("`filter_tools_regex`", lambda: begin("no", agent={"filter_tools_regex": "a"}))
    fails("not in the server's roots", lambda: begin("../elsewhere"))
    fails("plugins", lambda: begin("").load_plugin("a"))
    assert not (HERE / "no").exists()


def workspace():
    conversation = begin("files")
    scoped = RemoteWorkspace(host=sys.argv[1], api_key=KEY, working_dir=str(HERE / "files"), runtime_conversation_id=conversation.id)
    for each in (remote("files"), scoped):
        here = each.working_dir
        result = each.execute_command("pwd; echo warn >&2; exit 3", cwd=here)
        assert (result.stdout, result.stderr, result.exit_code) == (f"{here}\n", "warn\n", 3), result
        assert each.execute_command("sleep 600", timeout=1).timeout_occurred
        command = each.start_command("sleep 600")
        each.stop_command(command)
        wait_until(lambda: each.get_command_output(command))  # noqa: B023
        assert each.file_upload(b"\x00\xff", f"{here}/up.bin").file_size == 2
        assert each.file_download(f"{here}/up.bin", HERE / "down.bin").success and (HERE / "down.bin").read_bytes() == b"\x00\xff"
        assert not each.file_download("/etc/hostname", HERE / "no").success and not each.file_upload(b"", HERE / "../no").success

    commit = "echo one > 'a b'; git add .; git -c user.name=a -c user.email=a@example.org commit -qm a; echo two > 'a b'; rm up.bin; touch new"
    assert scoped.execute_command(commit).exit_code == 0
    changes = {str(change.path): change.status.value for change in remote("files").git_changes(".")}
    assert changes == {"a b": "UPDATED", "up.bin": "DELETED", "new": "ADDED"}, changes
    diff = scoped.git_diff("a b")
    assert (diff.original, diff.modified, scoped.git_diff("new").original) == ("one\n", "two\n", None)
    (HERE / "plain").mkdir()
    (HERE / "plain/x").touch()
    assert [str(change.path) for change in remote("plain").git_changes(".")] == ["x"]
    scoped.release_runtime()


def other_clients():
    conversation = begin("socket")
    url = f"{sys.argv[1].replace('http', 'ws')}/sockets/events/{conversation.id}?session_api_key={KEY}&resend_mode=all"
    with connect(url, proxy=None) as socket:
        assert [json.loads(socket.recv(60))["kind"] for _ in range(2)] == ["SystemPromptEvent", "ConversationStateUpdateEvent"]
        socket.send(json.dumps({"role": "user", "content": [{"type": "text", "text": "do: []"}]}))
        while "All done." not in socket.recv(60):
            pass


def write(folder):
    """Has OpenHands itself run a conversation, with a branch that it leaves, a summary and a call that waits."""
    summariser = LLMSummarizingCondenser(llm=model(usage_id="condenser"), max_size=40, keep_first=2)
    tools = [Tool(name="terminal", params={"terminal_type": "subprocess"}), Tool(name="file_editor"), Tool(name="task_tracker")]
    conversation = Conversation(agent=Agent(llm=model(), tools=tools, condenser=summariser), workspace=str(HERE), persistence_dir=folder, visualizer=None)
    say(conversation, *([shell(f"echo early-{step}")] for step in range(6)))
    conversation.run()
    conversation.condense()
    kept = conversation.state.events[-1].id
    say(conversation, [shell("echo abandoned")])
    conversation.run()
    conversation.navigate_to(kept)
    create = ["file_editor", {"command": "create", "path": str(HERE / "notes.txt"), "file_text": "one\n"}]
    plan = ["task_tracker", {"command": "plan", "task_list": [{"title": "Check", "status": "todo"}]}]
    say(conversation, [shell("echo current-$((6*7)); (exit 3)"), create], [plan])
    conversation.run()
    conversation.set_confirmation_policy(AlwaysConfirm())
    say(conversation, [shell("touch never")])
    conversation.run()
    conversation.close()
    print(conversation.state.persistence_dir)


logging.getLogger("openhands.sdk.conversation").addHandler(Complaints())
if sys.argv[1] == "write":
    write(sys.argv[2])
else:
    for case in sys.argv[2:]:
        globals()[case]()
        assert not complaints, (case, complaints)
