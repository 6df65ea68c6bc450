# It looks for the daemon's end at most LOOKS times. With LAUNCH=exec, the shell itself becomes rm.
pid=$(cat app.pid)
kill "$pid"
sleep 0.005
while [ "$LOOKS" -ne 0 ] && kill -0 "$pid" 2>/dev/null; do
    LOOKS=$((LOOKS - 1))
    sleep 0.05
done
$LAUNCH rm -rf outbox
