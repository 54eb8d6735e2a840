# Turns the events of `go test -json` back into the text that the command asked for.
function field(name,    text) {
    if (!match($0, "\"" name "\":\"([^\"\\\\]|\\\\.)*\"")) return ""
    text = substr($0, RSTART + length(name) + 4, RLENGTH - length(name) - 5)
    gsub(/\\\\/, "\001", text)
    gsub(/\\n/, "\n", text); gsub(/\\t/, "\t", text); gsub(/\\"/, "\"", text)
    gsub(/\\u003c/, "<", text); gsub(/\\u003e/, ">", text); gsub(/\\u0026/, "\\&", text)
    gsub(/\\u001b/, "\033", text)
    gsub(/\001/, "\\", text)
    return text
}

# Prints what is held of a test's output, which is its last lines, and forgets it.
function release(key, show,    n, output) {
    for (n = count[key] > MOST ? count[key] - MOST : 0; n < count[key]; n++) {
        $0 = held[key, n % MOST]
        if (show && (output = field("Output")) !~ /^=== /) printf "%s", output
        delete held[key, n % MOST]
    }
    delete count[key]
}

BEGIN { MOST = 1000 }

style == "json" || !/^[{]/ { print; next }

# A test's events all have the same text from "Package" to the end of its name.
style != "verbose" && (start = index($0, "\"Package\":")) && /,"Test":"/ && !/,"Test":"Benchmark/ {
    key = substr($0, start)
    if (end = index(key, ",\"Output\":")) {
        key = substr(key, 1, end - 1)
        held[key, count[key]++ % MOST] = $0
    } else if (end = index(key, ",\"Elapsed\":")) {
        release(substr(key, 1, end - 1), $0 ~ /"Action":"fail"/)
    }
    next
}

{
    output = field("Output")
    if (style == "verbose" || output != "PASS\n") printf "%s", output
}

# What is still held is from tests that never ended.
END { for (key in count) release(key, 1) }
