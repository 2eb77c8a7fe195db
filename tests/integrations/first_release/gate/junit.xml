<?xml version='1.0' encoding='utf-8'?>
<testsuites>
  <testsuite name="residual-gate" tests="2" failures="1" errors="0" skipped="0">
    <testcase classname="gate.slices" name="slices" time="0">
      <failure message="Loss rose 201% (limit 20%) where region = north: 223 rows.">Loss rose 201% (limit 20%) where region = north: 223 rows.</failure>
    </testcase>
    <testcase classname="gate.loss" name="loss" time="0">
      <system-out>pass: Loss rose 23.2%, from 0.8178 to 1.008 (limit +50% relative).</system-out>
    </testcase>
    <system-out />
  </testsuite>
</testsuites>