#!/usr/bin/env escript
%% Halves and transposes a 2-D array of floats, through Erlang's OpenCL binding.
main(_) ->
    %% In this process, PoCL waits for a linker, which it cannot while SIGCHLD is ignored.
    os:set_signal(sigchld, default),
    Rows = [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]],
    Bytes = << <<X:32/native-float>> || Row <- Rows, X <- Row >>,
    Size = byte_size(Bytes),
    {ok, [Platform | _]} = cl:get_platform_ids(),
    {ok, [Device | _]} = cl:get_device_ids(Platform, all),
    {ok, Context} = cl:create_context([Device]),
    {ok, Queue} = cl:create_queue(Context, Device, []),
    {ok, Program} = cl:create_program_with_source(Context,
        "kernel void turn(global const float *from, global float *to, float k) {"
        "    size_t x = get_global_id(0), y = get_global_id(1);"
        "    to[x * get_global_size(1) + y] = k * from[y * get_global_size(0) + x];"
        "}"),
    ok = cl:build_program(Program, [Device], ""),
    {ok, Kernel} = cl:create_kernel(Program, "turn"),
    {ok, From} = cl:create_buffer(Context, [read_only], Size),
    {ok, To} = cl:create_buffer(Context, [write_only], Size),
    ok = cl:set_kernel_arg(Kernel, 0, From),
    ok = cl:set_kernel_arg(Kernel, 1, To),
    ok = cl:set_kernel_arg(Kernel, 2, 0.5),
    {ok, Written} = cl:enqueue_write_buffer(Queue, From, 0, Size, Bytes, []),
    {ok, Turned} = cl:enqueue_nd_range_kernel(Queue, Kernel, [3, 2], [1, 1], [Written]),
    {ok, Read} = cl:enqueue_read_buffer(Queue, To, 0, Size, [Turned]),
    ok = cl:flush(Queue),
    {ok, Result} = cl:wait(Read),
    io:format("~w~n", [[[A, B] || <<A:32/native-float, B:32/native-float>> <= Result]]).
