/// Runs a model's levels on one shape at a time.
class Fitter {
 public:
  explicit Fitter(const ShapeModel& model)
      : model_(model),
        coordinates_(static_cast<int>(model.mean.size())),
        sampler_(model.sampling),
        shape_(coordinates_),
        update_(coordinates_) {}

  /// Returns the fitted shape in unit coordinates, which lasts until the next call.
  const float* fit(const ImageView& image, const UnitSquare& square, const float* start) {
    float* shape = shape_.data();
    std::fill_n(std::copy_n(start, coordinates_, shape), kLanes32, 0.0f);
    for (const Forest& level : model_.levels) {
      const Turn turn = model_.mean_fitter.turn_to(shape);
      advance(level, sampler_.read(image, square, shape, turn, level.pool), turn, shape);
    }
    return shape;
  }

 private:
  void advance(const Forest& level, const uint8_t* pixels, Turn turn, float* shape) {
    forest_.walk(level, coordinates_, pixels);
    if (!level.coded.bytes && !model_.rotates_leaves) {
      // The leaves go straight onto the shape, so that the sums round as they do in dlib.
      return forest_.add_leaves(level, coordinates_, shape);
    }
    float* update = update_.data();
    if (level.coded.bytes) {
      forest_.decode(level, coordinates_, update);
    } else {
      std::fill_n(update, coordinates_ + kLanes32, 0.0f);
      forest_.add_leaves(level, coordinates_, update);
    }
    for (int i = 0; i < coordinates_; i += kLanes32) {
      const F32 step = load<F32>(update + i);
      store(shape + i, load<F32>(shape + i) + (model_.rotates_leaves ? rotate(turn, step) : step));
    }
  }

  const ShapeModel& model_;
  const int coordinates_;
  Sampler sampler_;
  ForestRun forest_;
  Buffer<float> shape_, update_;
};

inline void fit_boxes(const ShapeModel& model, const ImageView& image, Span<const Box> boxes,
                      const FitOptions& options, TaskQueue& queue, double* points) {
  Fitter fitter(model);
  const size_t coordinates = model.mean.size();
  const int starts = options.initial ? 1 : options.starts.value_or(model.default_starts);
  std::vector<float> shape(coordinates), answers(coordinates * starts);
  for (size_t index; queue.take(index);) {
    prefetch_box(image, boxes[index]);
    const UnitSquare square = UnitSquare::of(boxes[index], model.sampling.box_inset);
    if (options.initial) square.to_unit(options.initial + index * coordinates, model.points(), shape.data());
    for (int start = 0; start < starts; ++start) {
      const float* fitted = fitter.fit(image, square, options.initial ? shape.data() : model.start(start));
      for (size_t i = 0; i < coordinates; ++i) answers[i * starts + start] = fitted[i];
    }
    for (size_t i = 0; i < coordinates; ++i) shape[i] = median(&answers[i * starts], starts);
    square.to_image(shape.data(), model.points(), points + index * coordinates);
  }
}
