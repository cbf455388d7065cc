<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="5" failures="2" errors="0" time="0.041581525">
    <testsuite name="shop.test.js" timestamp="2026-12-25T12:43:58.859Z" hostname="host" tests="5" failures="2" errors="0" skipped="1" time="0.041581525">
        <testcase classname="shop.test.js" name="good" time="0.006614452">
            <system-out>
noise

            </system-out>
        </testcase>
        <testcase classname="shop.test.js" name="fine" time="0.000258044">
        </testcase>
        <testcase classname="shop.test.js" name="later" time="0">
            <skipped/>
        </testcase>
        <testcase classname="shop.test.js" name="price &gt; unknown" time="0.015666986">
            <failure message="no milk" type="RangeError">
RangeError: no milk
 ❯ price shop.test.js:3:29
 ❯ shop.test.js:10:25
            </failure>
        </testcase>
        <testcase classname="shop.test.js" name="price &gt; bad" time="0.015901064">
            <failure message="expected 41 to be 42 // Object.is equality" type="AssertionError">
AssertionError: expected 41 to be 42 // Object.is equality

- Expected
+ Received

- 42
+ 41

 ❯ shop.test.js:12:26
            </failure>
        </testcase>
    </testsuite>
</testsuites>
