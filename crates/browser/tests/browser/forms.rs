use ironhand_events::text_of;
use serde_json::json;

use crate::rig::{Rig, holds, html, index, lacks};

const FORM: &str = r#"<title>Order</title><h1>New order</h1>
<form action=/done>
  <p><label>Name <input name=name value=old required></label>
  <p><select name=size aria-label=Size><option>Small<option value=l>Large</select>
  <p><input type=checkbox name=gift id=gift style="position: absolute; left: -999px"><label for=gift>Gift</label>
  <p><input type=date name=day aria-label=Day> <textarea name=note aria-label=Note></textarea>
  <p><input type=file name=file aria-label=File>
  <p><button>Send</button> <button disabled>Later</button>
</form>
<table><tr><th>Item<th>Price<tr><td>Tea<td>3</table>
<ul><li>See <a href=/done>the <b>terms</b></a> first</ul>
<pre>one
two</pre><p hidden>Unseen</p>"#;

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_form_is_outlined_filled_and_sent() {
    let rig = Rig::new([html("/", FORM), html("/done", "Thanks")]).await;
    let opened = rig.call("navigate", json!({ "url": rig.origin })).await.unwrap();
    let page = text_of(&opened.content);
    let outline = r#"# New order
Name [1] textbox "Name" = "old" (required)
[2] select "Size" = "Small" of "Small", "Large"
[3] checkbox "Gift"
[4] date "Day" [5] textbox "Note"
[6] button "File" = "No file chosen"
[7] button "Send" [8] button "Later" (disabled)
| Item | Price
| Tea | 3
• See [9] link "the terms" first
one
two"#;
    assert_eq!(page, format!("Tab 1: \"Order\" {}/\n\n{outline}", rig.origin));
    assert_eq!(opened.value.unwrap()["elements"][8]["url"], rig.url("/done"));

    let typed = rig.text("type", json!({ "index": 1, "text": "Zoë \"');" })).await;
    holds(&typed, &["focus on [1]", r#"+ Name [1] textbox "Name" = "Zoë \"');""#]);
    lacks(&typed, "New order");
    holds(&rig.error("select", json!({ "index": 2, "option": "Huge" })).await, &["Small | Large"]);
    holds(&rig.text("select", json!({ "index": 2, "option": "large" })).await, &[r#"= "Large""#]);
    holds(&rig.click(&page, "checkbox").await, &["(checked)"]);
    holds(&rig.error("type", json!({ "index": 4, "text": "soon" })).await, &["such as 2030-12-31"]);
    rig.text("type", json!({ "index": 4, "text": "2031-02-03" })).await;
    rig.text("type", json!({ "index": 5, "text": "a\nb" })).await;
    holds(&rig.error("upload", json!({ "index": 6, "path": "list.txt" })).await, &["cannot be read"]);
    std::fs::write(rig.bench.root.join("list.txt"), "tea").unwrap();
    rig.text("upload", json!({ "index": 6, "path": "list.txt" })).await;
    holds(&rig.error("type", json!({ "index": 7, "text": "x" })).await, &["[7] takes no text"]);
    holds(&rig.error("click", json!({ "index": 8 })).await, &["[8] is disabled"]);

    let query = "/done?name=Zo%C3%AB+%22%27%29%3B&size=l&gift=on&day=2031-02-03&note=a%0D%0Ab&file=list.txt";
    holds(&rig.click(&page, "button \"Send\"").await, &[query, "Thanks"]);
    holds(&rig.error("click", json!({ "index": 7 })).await, &["[7] is no longer on the page"]);
    holds(&rig.error("click", json!({ "index": 700 })).await, &["[700] is not on the page"]);

    let again = rig.text("go_back", json!({})).await;
    let name = index(&again, "textbox \"Name\"");
    holds(
        &rig.text("type", json!({ "index": name, "text": "Al", "submit": true })).await,
        &["/done?name=Al&"],
    );
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn input_is_real_and_goes_only_where_a_person_could_put_it() {
    let page = r#"<p id=log>Log</p><input aria-label=Field onkeydown="log.append(` ${event.key}:${event.isTrusted}`)">
        <div onmousedown="log.append(` mouse:${event.isTrusted}`)" ondblclick="this.remove()">Card</div>
        <div contenteditable aria-label=Editor><p>Draft</div>
        <div style="position: relative"><button>Under</button><div id=veil style="position: absolute; inset: 0"></div></div>
        <button onmouseover="log.append(' over')" style="margin-top: 3000px">Far</button>"#;
    let rig = Rig::new([html("/", page)]).await;
    let page = rig.open("/").await;
    holds(
        &rig.text("type", json!({ "index": index(&page, "textbox \"Field"), "text": "a" })).await,
        &["a:true"],
    );
    holds(&rig.text("press", json!({ "key": "Escape" })).await, &["Escape:true"]);
    holds(
        &rig.text("type", json!({ "index": index(&page, "textbox \"Editor"), "text": "New" })).await,
        &["= \"New"],
    );
    let card = json!({ "index": index(&page, "clickable Card"), "double": true });
    holds(&rig.text("click", card.clone()).await, &["mouse:true"]);
    holds(&rig.error("click", card).await, &["no longer on the page"]);
    let under = json!({ "index": index(&page, "button \"Under") });
    holds(&rig.error("click", under).await, &["is covered by <div id=\"veil\">"]);
    holds(&rig.text("hover", json!({ "index": index(&page, "button \"Far") })).await, &[" over"]);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_alert_is_closed_and_a_question_waits_for_its_answer() {
    let page = r#"<button onclick="alert('Saved'); out.append('after')">Alert</button>
        <button onclick="out.textContent = `sure: ${confirm('Delete it?')}`">Confirm</button>
        <button onclick="out.textContent = `name: ${prompt('Who?', 'nobody')}`">Prompt</button><p id=out>"#;
    let rig =
        Rig::new([html("/", page), html("/asks", "<script>document.write(confirm('Enter?'))</script>")])
            .await;
    let page = rig.open("/").await;
    holds(&rig.click(&page, "button \"Alert").await, &["Alert, now closed: Saved", "+ after"]);
    holds(&rig.click(&page, "button \"Confirm").await, &["A confirm dialog is open: Delete it?"]);
    holds(&rig.text("get_state", json!({})).await, &["browser_answer_dialog"]);
    holds(&rig.text("answer_dialog", json!({ "accept": false })).await, &["sure: false"]);
    rig.click(&page, "button \"Prompt").await;
    holds(&rig.text("answer_dialog", json!({ "accept": true, "text": "Ada" })).await, &["name: Ada"]);
    holds(&rig.error("answer_dialog", json!({ "accept": true })).await, &["No confirm or prompt"]);

    rig.click(&page, "button \"Confirm").await;
    holds(&rig.open("/asks").await, &["Enter?"]);
    holds(&rig.text("answer_dialog", json!({ "accept": true })).await, &["\ntrue"]);
}
