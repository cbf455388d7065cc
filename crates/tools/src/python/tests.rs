use std::sync::Arc;

use super::*;
use crate::Terminal;
use crate::testing::{Bench, SECRET};

struct Notebook {
    bench: Arc<Bench>,
    python: Python,
}

impl Notebook {
    /// In an environment with nothing installed, whatever this machine has.
    async fn plain() -> Self {
        let notebook = Self { bench: Bench::new().await, python: Python::default() };
        notebook.shell("python3 -m venv --without-pip .venv").await;
        notebook
    }

    async fn in_environment(variable: &str) -> Self {
        let environment = std::env::var(variable)
            .unwrap_or_else(|_| panic!("{variable} is not set: use scripts/test-rigs"));
        let notebook = Self { bench: Bench::new().await, python: Python::default() };
        notebook.shell(&format!(". {environment}/bin/activate")).await;
        notebook
    }

    async fn shell(&self, command: &str) {
        let output = self.bench.call(&Terminal, json!({"command": command})).await.unwrap();
        assert!(text_of(&output.content).contains("[exit code 0"), "{output:?}");
    }

    async fn call(&self, arguments: Value) -> (Outcome, String) {
        let output = self.bench.call(&self.python, arguments).await.unwrap();
        (output.outcome, text_of(&output.content))
    }

    async fn check(&self, code: &str, outcome: Outcome, part: &str) -> String {
        let (seen, text) = self.call(json!({"code": code})).await;
        assert!(seen == outcome && text.contains(part), "{code}\ngave {seen:?}: {text}");
        text
    }

    async fn behaves_as_a_notebook(&self) {
        self.check("x = 6", Outcome::Done, "").await;
        assert_eq!(self.check("print('é', flush=True); x * 7", Outcome::Done, "").await, "é\n42");
        self.check(
            "import os; status = os.system('echo from a child'); import time; time.sleep(0.3)",
            Outcome::Done,
            "from a child",
        )
        .await;
        self.check("def f():\n    return 1 / 0\nf()", Outcome::Failed, "return 1 / 0").await;
        self.check("x +", Outcome::Failed, "SyntaxError").await;
        self.check("input('Name?')", Outcome::Failed, "EOFError").await;
        self.check(&format!("print({SECRET:?})"), Outcome::Done, "<secret:KEY>").await;
        assert!(self.check("print('line\\n' * 200_000, 'end')", Outcome::Done, "end").await.len() < 26_000);

        let (outcome, text) =
            self.call(json!({"code": "print('begun')\nwhile True: pass", "timeout": 1})).await;
        assert!(
            outcome == Outcome::Failed && text.contains("begun") && text.contains("Variables are kept"),
            "{text}"
        );
        self.check("x", Outcome::Done, "6").await;

        self.shell("mkdir sub && cd sub && export COLOUR='dark red' && echo 'VALUE = 9' > local.py").await;
        self.check(
            "import local; os.path.basename(os.getcwd()), os.environ['COLOUR'], local.VALUE",
            Outcome::Done,
            "('sub', 'dark red', 9)",
        )
        .await;

        self.shell("cd .. && rm -r sub && mkdir sub lib && cd sub && echo 'N = 5' > ../lib/extra.py && export PYTHONPATH=$PWD/../lib").await;
        self.check("import extra; open('made', 'w').close(); extra.N", Outcome::Done, "5").await;

        self.check("os._exit(3)", Outcome::Failed, "The interpreter ended").await;
        self.check("x", Outcome::Failed, "NameError").await;
    }
}

#[tokio::test]
async fn plain_python_keeps_state_and_follows_the_terminal() {
    let notebook = Notebook::plain().await;
    notebook.behaves_as_a_notebook().await;
    let trace = notebook.check("import sys; sys.exit(2)", Outcome::Failed, "SystemExit: 2").await;
    assert!(trace.starts_with("Traceback (most recent call last):\n  File \"<cell 2>\", line 1"), "{trace}");
    notebook
        .check(
            "import pickle\nclass A: pass\ntype(pickle.loads(pickle.dumps(A())))",
            Outcome::Done,
            "__main__.A",
        )
        .await;
}

#[tokio::test]
async fn a_package_can_be_imported_as_soon_as_it_is_installed() {
    let notebook = Notebook::plain().await;
    notebook.check("x = 2; import late", Outcome::Failed, "ModuleNotFoundError").await;
    notebook.shell("echo 'N = 21' > $(echo .venv/lib/*/site-packages)/late.py").await;
    notebook.check("import late; x * late.N", Outcome::Done, "42").await;
}

#[tokio::test]
async fn a_new_interpreter_is_announced() {
    let mut notebook = Notebook::plain().await;
    notebook.shell("echo 'raise SystemExit' | tee json.py > queue.py").await;
    notebook.check("x = 1", Outcome::Done, ".venv/bin/python. To install packages for it").await;
    assert_eq!(notebook.check("x = 1", Outcome::Done, "").await, "[no output]");
    notebook.python = Python::default();
    notebook.check("x = 1", Outcome::Done, "This is a new interpreter").await;
    notebook.shell("rm *.py; python3 -m venv --without-pip other && . other/bin/activate").await;
    notebook.check("x", Outcome::Failed, "other/bin/python3, so this is a new interpreter").await;

    let deaf = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)\nwhile True: pass";
    assert!(notebook.call(json!({"code": deaf, "timeout": 0.5})).await.1.contains("would not stop"));
    notebook.check("y = 2", Outcome::Done, "").await;
    assert!(notebook.call(json!({"code": "y", "reset": true})).await.1.contains("NameError"));

    notebook.shell("deactivate; rm -r .venv; PATH=/nowhere").await;
    assert!(
        notebook
            .bench
            .call(&notebook.python, json!({"code": "1"}))
            .await
            .unwrap_err()
            .to_string()
            .contains("no python3")
    );
}

#[tokio::test]
#[ignore = "needs ipykernel"]
async fn a_jupyter_kernel_does_the_same_and_has_magics() {
    let notebook = Notebook::in_environment("JUPYTER_VENV").await;
    notebook.check("%time 1 + 1", Outcome::Done, "Wall time").await;
    notebook.check("!echo $((6*7))", Outcome::Done, "42").await;
    notebook.behaves_as_a_notebook().await;
    notebook.check("exit()", Outcome::Failed, "The interpreter ended").await;
    notebook.check("6 * 7", Outcome::Done, "42").await;
}

#[tokio::test]
#[ignore = "needs matplotlib and ipykernel"]
async fn a_plot_comes_back_as_an_image() {
    for variable in ["JUPYTER_VENV", "MATPLOTLIB_VENV"] {
        let notebook = Notebook::in_environment(variable).await;
        for (code, images) in
            [("import matplotlib.pyplot as plt\nplt.plot([1, 3, 2]); plt.show()", 1), ("1", 0)]
        {
            let output = notebook.bench.call(&notebook.python, json!({"code": code})).await.unwrap();
            assert_eq!(
                output.content.iter().filter_map(Content::blob).count(),
                images,
                "{variable}: {output:?}"
            );
        }
    }
}
