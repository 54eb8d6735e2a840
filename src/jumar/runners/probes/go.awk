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

style == "json" || !/^[{]/ { print; next }

{
    action = field("Action"); output = field("Output"); package = field("Package"); test = field("Test")
    key = package " " test
    if (style == "verbose" || test == "" || test ~ /^Benchmark/) {
        if (style == "verbose" || output != "PASS\n") printf "%s", output
    } else if (action == "output") {
        if (output !~ /^=== /) held[key] = held[key] output
    } else if (action == "fail" || action == "pass" || action == "skip") {
        if (action == "fail") printf "%s", held[key]
        delete held[key]
    }
}

# What is still held is from tests that never ended.
END { for (key in held) printf "%s", held[key] }
