[ -z "$HANG" ] || sleep 600
status=0
{
  echo '<testsuite>'
  for test in tests/*; do
    name=${test#tests/}
    result=
    cmp -s "$test" "src/$name" || { result="<failure>src/$name is $(cat "src/$name")</failure>"; status=1; }
    echo "<testcase name='$name'>$result</testcase>"
  done
  echo '</testsuite>'
} > "$JUMAR_JUNIT"
exit $status
